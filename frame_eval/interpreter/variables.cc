// Interprets the instructions on locals, cells, globals and attributes, and `import` statements.
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/interpreter/interpreter.h"

namespace stillframe::interpreter {
namespace {

using cpython::Instruction;
using enum cpython::Opcode;

Result PushIfBound(Interpreter& interpreter, PyObject* value) {
  return value != nullptr ? interpreter.Replace(0, Py_NewRef(value)) : Result::kNeedsCPython;
}

Result LoadSpecial(Interpreter& interpreter, PyObject* name) {
  PyObject* owner = interpreter.Peek(1);
  PyRef found = PyRef::Borrow(cpython::FindInType(Py_TYPE(owner), name));
  if (!found) return Result::kNeedsCPython;
  const descrgetfunc bind = Py_TYPE(found.get())->tp_descr_get;
  return interpreter.Replace(
      1, bind != nullptr ? bind(found.get(), owner, AsObject(Py_TYPE(owner))) : found.release());
}

Result Import(Interpreter& interpreter, PyObject* globals, PyObject* builtins, PyObject* name) {
  const PyRef import = PyRef::Borrow(cpython::NameIn(builtins, Name<"__import__">()));
  if (!import) return Result::kNeedsCPython;
  return interpreter.Replace(
      2, PyObject_CallFunctionObjArgs(import.get(), name, globals, Py_None, interpreter.Peek(1),
                                      interpreter.Peek(2), nullptr));
}

Result ImportFrom(Interpreter& interpreter, PyObject* name) {
  PyObject* found = PyObject_GetAttr(interpreter.Peek(1), name);
  if (found != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) {
    return interpreter.Replace(0, found);
  }
  PyErr_Clear();
  return Result::kNeedsCPython;
}

}  // namespace

Result StepVariable(Interpreter& interpreter, const Instruction& instruction) {
  cpython::Frame& frame = interpreter.frame;
  const int slot = instruction.argument;
  if (instruction.opcode == kCopyClosure) {
    PyObject* closure = PyFunction_GET_CLOSURE(frame.function());
    const int first = frame.locals().size() - instruction.argument;
    for (int i = 0; i < instruction.argument; ++i) {
      frame.SwapLocal(first + i, PyRef::Borrow(PyTuple_GET_ITEM(closure, i)));
    }
    return Result::kDone;
  }
  PyObject* held = frame.locals()[slot];
  switch (instruction.opcode) {
    case kLoadLocal:
      return PushIfBound(interpreter, held);
    case kTakeLocal:
      interpreter.stack.push_back(frame.SwapLocal(slot, {}));
      return Result::kDone;
    case kStoreLocal:
      frame.SwapLocal(slot, interpreter.Pop());
      return Result::kDone;
    case kDeleteLocal:
      return frame.SwapLocal(slot, {}) ? Result::kDone : Result::kNeedsCPython;
    case kMakeCell: {
      PyRef cell = PyRef::Steal(PyCell_New(held));
      if (!cell) return Result::kRaised;
      frame.SwapLocal(slot, std::move(cell));
      return Result::kDone;
    }
    case kLoadFromCell:
      return PushIfBound(interpreter, PyCell_GET(held));
    case kStoreInCell:
      return interpreter.Discard(1, PyCell_Set(held, interpreter.Peek(1)));
    default:
      if (PyCell_GET(held) == nullptr) return Result::kNeedsCPython;
      return interpreter.Discard(0, PyCell_Set(held, nullptr));
  }
}

Result StepName(Interpreter& interpreter, const Instruction& instruction) {
  PyObject* name = instruction.object;
  PyObject* globals = PyFunction_GET_GLOBALS(interpreter.frame.function());
  PyObject* builtins = cpython::BuiltinsOf(interpreter.frame.function());
  switch (instruction.opcode) {
    case kLoadGlobal:
      return PushIfBound(interpreter, cpython::GlobalOf(interpreter.frame.function(), name));
    case kStoreGlobal:
      return interpreter.Discard(1, PyDict_SetItem(globals, name, interpreter.Peek(1)));
    case kDeleteGlobal:
      if (cpython::NameIn(globals, name) == nullptr) return Result::kNeedsCPython;
      return interpreter.Discard(0, PyDict_DelItem(globals, name));
    case kLoadAttribute:
      return interpreter.Replace(1, PyObject_GetAttr(interpreter.Peek(1), name));
    case kStoreAttribute:
      return interpreter.Discard(2,
                                 PyObject_SetAttr(interpreter.Peek(1), name, interpreter.Peek(2)));
    case kDeleteAttribute:
      return interpreter.Discard(1, PyObject_SetAttr(interpreter.Peek(1), name, nullptr));
    case kLoadSpecial:
      return LoadSpecial(interpreter, name);
    case kImport:
      return Import(interpreter, globals, builtins, name);
    case kImportFrom:
      return ImportFrom(interpreter, name);
    case kLoadClassBuilder:
      return PushIfBound(interpreter, cpython::NameIn(builtins, Name<"__build_class__">()));
    default: {
      PyTypeObject* type = Py_TYPE(interpreter.Peek(1));
      const bool is_context = cpython::FindInType(type, Name<"__enter__">()) != nullptr &&
                              cpython::FindInType(type, Name<"__exit__">()) != nullptr;
      return is_context ? Result::kDone : Result::kNeedsCPython;
    }
  }
}

}  // namespace stillframe::interpreter
