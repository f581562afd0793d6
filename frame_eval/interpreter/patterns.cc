// Interprets the instructions of a `match` statement that test a subject against a sequence, a
// mapping or a class pattern.
#include <algorithm>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/interpreter/interpreter.h"

namespace stillframe::interpreter {
namespace {

using enum cpython::Opcode;

// Returns the tuple, or null with no error set if an item is repeated or cannot be hashed.
PyRef Distinct(const PyRef& tuple) {
  const PyRef set = PyRef::Steal(tuple ? PySet_New(tuple.get()) : nullptr);
  PyErr_Clear();
  return set && PySet_GET_SIZE(set.get()) == PyTuple_GET_SIZE(tuple.get()) ? tuple : PyRef();
}

Result MatchKeys(Interpreter& interpreter) {
  const PyRef keys = Distinct(PyRef::Borrow(interpreter.Peek(1)));
  if (!keys) return Result::kNeedsCPython;
  const PyRef missing = PyRef::Steal(PyObject_CallNoArgs(AsObject(&PyBaseObject_Type)));
  if (!missing) return Result::kRaised;
  Stack values;
  for (PyObject* key : ItemsOfSequence(keys.get())) {
    const PyRef& value = values.emplace_back(PyRef::Steal(PyObject_CallMethodObjArgs(
        interpreter.Peek(2), Name<"get">(), key, missing.get(), nullptr)));
    if (!value) return Result::kRaised;
    if (value.get() == missing.get()) return interpreter.Replace(0, Py_NewRef(Py_None));
  }
  return interpreter.Replace(0, NewTuple(Borrowed(values)).release());
}

// The names of the attributes that a class pattern matches, with `None` for the subject itself.
// Returns null if the pattern is invalid.
PyRef NamesFor(PyTypeObject* type, int positional, PyObject* keywords) {
  if (positional == 0) return Distinct(PyRef::Borrow(keywords));
  PyRef names = FindAttribute(AsObject(type), "__match_args__");
  if (!names && cpython::MatchesItself(type)) {
    names = PyRef::Steal(PyTuple_Pack(1, Py_None));
  } else if (!names || !PyTuple_CheckExact(names.get()) ||
             !std::ranges::all_of(ItemsOfSequence(names.get()),
                                  [](PyObject* name) { return PyUnicode_CheckExact(name); })) {
    return {};
  }
  if (!names || PyTuple_GET_SIZE(names.get()) < positional) return Distinct({});
  names = PyRef::Steal(PyTuple_GetSlice(names.get(), 0, positional));
  return Distinct(PyRef::Steal(names ? PySequence_Concat(names.get(), keywords) : nullptr));
}

Result MatchClass(Interpreter& interpreter, int positional) {
  PyObject* subject = interpreter.Peek(3);
  PyObject* type = interpreter.Peek(2);
  if (!PyType_Check(type)) return Result::kNeedsCPython;
  const int is_instance = PyObject_IsInstance(subject, type);
  if (is_instance <= 0)
    return interpreter.Replace(3, is_instance == 0 ? Py_NewRef(Py_None) : nullptr);
  const PyRef names =
      NamesFor(reinterpret_cast<PyTypeObject*>(type), positional, interpreter.Peek(1));
  if (!names) return Result::kNeedsCPython;
  Stack values;
  for (PyObject* name : ItemsOfSequence(names.get())) {
    PyObject* value = name == Py_None ? Py_NewRef(subject) : PyObject_GetAttr(subject, name);
    if (value == nullptr) {
      if (PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return Result::kRaised;
      PyErr_Clear();
      return interpreter.Replace(3, Py_NewRef(Py_None));
    }
    values.push_back(PyRef::Steal(value));
  }
  return interpreter.Replace(3, NewTuple(Borrowed(values)).release());
}

}  // namespace

Result StepPattern(Interpreter& interpreter, const cpython::Instruction& instruction) {
  switch (instruction.opcode) {
    case kGetLength: {
      const Py_ssize_t length = PyObject_Length(interpreter.Peek(1));
      return interpreter.Replace(0, length < 0 ? nullptr : PyLong_FromSsize_t(length));
    }
    case kHasTypeFlag:
      return interpreter.Replace(0, PyBool_FromLong(PyType_HasFeature(Py_TYPE(interpreter.Peek(1)),
                                                                      instruction.argument)));
    case kMatchKeys:
      return MatchKeys(interpreter);
    default:
      return MatchClass(interpreter, instruction.argument);
  }
}

}  // namespace stillframe::interpreter
