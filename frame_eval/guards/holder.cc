#include "frame_eval/guards/holder.h"

#include "frame_eval/cpython/layouts.h"

namespace stillframe {

const void* StorageOf(Holder::Kind kind, PyObject* object) {
  if (kind == Holder::Kind::kGlobals) return PyFunction_GET_GLOBALS(object);
  // Several instances can share one dict.
  const PyObject* dict =
      kind == Holder::Kind::kAttributes ? cpython::ExistingDictOf(object) : nullptr;
  return dict != nullptr ? dict : object;
}

bool StoreIn(Holder::Kind kind, PyObject* object, Attribute& name, PyObject* value, PyRef& before) {
  if (kind == Holder::Kind::kCell) {
    before = PyRef::Borrow(PyCell_GET(object));
    return PyCell_Set(object, value) == 0;
  }
  if (kind == Holder::Kind::kGlobals) {
    before = PyRef::Borrow(LookUp(PyFunction_GET_GLOBALS(object), name.name()));
    return PyDict_SetItem(PyFunction_GET_GLOBALS(object), name.name(), value) == 0;
  }
  if (PyObject** place = name.Place(object)) {
    before = PyRef::Steal(std::exchange(*place, Py_NewRef(value)));
    return true;
  }
  before = PyRef::Borrow(name.Own(object));
  return PyObject_GenericSetAttr(object, name.name(), value) == 0;
}

}  // namespace stillframe
