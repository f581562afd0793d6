#include "frame_eval/guards/holder.h"

#include "frame_eval/cpython/frame.h"

namespace stillframe {

const void* StorageOf(Holder::Kind kind, PyObject* object) {
  if (kind == Holder::Kind::kGlobals) return PyFunction_GET_GLOBALS(object);
  // Several instances can share one dict.
  const PyObject* dict =
      kind == Holder::Kind::kAttributes ? cpython::ExistingDictOf(object) : nullptr;
  return dict != nullptr ? dict : object;
}

bool StoreIn(Holder::Kind kind, PyObject* object, PyObject* name, PyObject* value) {
  if (kind == Holder::Kind::kCell) return PyCell_Set(object, value) == 0;
  if (kind == Holder::Kind::kGlobals)
    return PyDict_SetItem(PyFunction_GET_GLOBALS(object), name, value) == 0;
  return PyObject_GenericSetAttr(object, name, value) == 0;
}

}  // namespace stillframe
