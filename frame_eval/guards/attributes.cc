#include "frame_eval/guards/attributes.h"

#include <structmember.h>

#include <string_view>

#include "frame_eval/cpython/frame.h"
#include "frame_eval/guards/inputs.h"

namespace stillframe {
namespace {

bool IsFunction(PyObject* object) { return PyFunction_Check(object) || IsWrapper(object); }

// Whether finding this in a class leads to nothing but a stored value, or a bound function.
bool IsInert(PyObject* found, PyObject* name) {
  if (found == nullptr || Py_TYPE(found)->tp_descr_get == nullptr || IsFunction(found)) return true;
  const PyTypeObject* type = Py_TYPE(found);
  if (type == &PyClassMethod_Type) return IsFunction(FindAttribute(found, "__func__").get());
  // A slot under a second name would hide an assignment to it.
  if (type == &PyMemberDescr_Type) return PyDescr_NAME(found) == name;
  return type == &PyStaticMethod_Type ||
         std::string_view(type->tp_name) == "_collections._tuplegetter";
}

// Null too for a class that has `__getattr__` or `__getattribute__`.
PyObject* FindInClass(PyObject* object, PyObject* name) {
  PyTypeObject* type = Py_TYPE(object);
  return type->tp_getattro == PyObject_GenericGetAttr ? cpython::FindInType(type, name) : nullptr;
}

}  // namespace

PyRef PlainAttribute(PyObject* object, PyObject* name) {
  PyTypeObject* type = Py_TYPE(object);
  const bool is_class = type->tp_getattro == PyType_Type.tp_getattro;
  if (!is_class && type->tp_getattro != PyObject_GenericGetAttr) return {};
  if (!IsInert(cpython::FindInType(type, name), name)) return {};
  if (is_class &&
      !IsInert(cpython::FindInType(reinterpret_cast<PyTypeObject*>(object), name), name))
    return {};
  PyRef attribute = PyRef::Steal(PyObject_GetAttr(object, name));
  if (!attribute) PyErr_Clear();
  return attribute;
}

PyRef UnboundMethod(PyObject* object, PyObject* name) {
  PyObject* found = FindInClass(object, name);
  if (found == nullptr || !IsFunction(found)) return {};
  // The instance may have an attribute of that name itself.
  const PyRef bound = PlainAttribute(object, name);
  const bool binds = bound && PyMethod_Check(bound.get()) &&
                     PyMethod_GET_FUNCTION(bound.get()) == found &&
                     PyMethod_GET_SELF(bound.get()) == object;
  return binds ? PyRef::Borrow(found) : PyRef();
}

PyRef PropertyGetter(PyObject* object, PyObject* name) {
  PyObject* found = FindInClass(object, name);
  return found != nullptr && Py_IS_TYPE(found, &PyProperty_Type) ? FindAttribute(found, "fget")
                                                                 : PyRef();
}

bool StoresPlainly(PyObject* object, PyObject* name) {
  PyTypeObject* type = Py_TYPE(object);
  const bool reads_plainly =
      type->tp_getattro == PyObject_GenericGetAttr || PyModule_CheckExact(object);
  if (type->tp_setattro != PyObject_GenericSetAttr || !reads_plainly) return false;
  // A new built-in would change what names mean in every module.
  if (cpython::ExistingDictOf(object) == PyEval_GetBuiltins()) return false;
  PyObject* found = cpython::FindInType(type, name);
  if (found == nullptr || Py_TYPE(found)->tp_descr_set == nullptr) return type->tp_dictoffset != 0;
  // An object with a dict is known by that, which it may share while its slots are its own.
  if (!Py_IS_TYPE(found, &PyMemberDescr_Type) || cpython::ExistingDictOf(object) != nullptr)
    return false;
  const auto* slot = reinterpret_cast<PyMemberDescrObject*>(found);
  return slot->d_member->type == T_OBJECT_EX && slot->d_member->flags == 0 &&
         PyDescr_NAME(slot) == name && PyType_IsSubtype(type, PyDescr_TYPE(slot)) != 0;
}

}  // namespace stillframe
