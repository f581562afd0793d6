#include "frame_eval/support/python.h"

namespace stillframe {

namespace {

PyRef Filled(PyObject* sequence, std::span<PyObject* const> items) {
  for (size_t i = 0; sequence != nullptr && i < items.size(); ++i) {
    PySequence_Fast_ITEMS(sequence)[i] = Py_NewRef(items[i]);
  }
  return PyRef::Steal(sequence);
}

}  // namespace

PyRef NewTuple(std::span<PyObject* const> items) {
  return Filled(PyTuple_New(std::ssize(items)), items);
}

PyRef NewList(std::span<PyObject* const> items) {
  return Filled(PyList_New(std::ssize(items)), items);
}

PyRef FindAttribute(PyObject* object, const char* name) {
  PyRef attribute =
      PyRef::Steal(object != nullptr ? PyObject_GetAttrString(object, name) : nullptr);
  if (!attribute) PyErr_Clear();
  return attribute;
}

PyRef FindInModule(const char* module, const char* name) {
  PyRef found = PyRef::Steal(PyImport_GetModule(ToPython(module).get()));
  if (!found && PyErr_Occurred() == nullptr) {
    const PyRef imports = PyRef::Steal(PyImport_ImportModule("stillframe._imports"));
    if (imports) found = PyRef::Steal(PyObject_CallMethod(imports.get(), "load", "s", module));
  }
  return FindAttribute(found.get(), name);
}

bool IsImported(const char* module) {
  PyObject* found = PyDict_GetItemString(PyImport_GetModuleDict(), module);
  if (found == nullptr || !PyModule_Check(found)) return false;
  PyObject* spec = PyDict_GetItemString(PyModule_GetDict(found), "__spec__");
  return FindAttribute(spec, "_initializing").get() != Py_True;
}

std::string ToString(PyObject* object) {
  const PyRef text = PyRef::Steal(PyObject_Str(object));
  const PyRef bytes = PyRef::Steal(
      text ? PyUnicode_AsEncodedString(text.get(), "utf-8", "surrogatepass") : nullptr);
  if (bytes) return PyBytes_AS_STRING(bytes.get());
  PyErr_Clear();
  return "?";
}

PyRef ToPython(const std::string& text) {
  return PyRef::Steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogatepass"));
}

PyRef TakeException() {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return PyRef::Steal(value);
}

void RestoreException(PyRef exception) {
  PyObject* value = exception.release();
  PyErr_Restore(Py_NewRef(Py_TYPE(value)), value, PyException_GetTraceback(value));
}

}  // namespace stillframe
