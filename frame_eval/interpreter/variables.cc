// Locals, cells, globals, attributes and imports.
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/interpreter/interpreter.h"

namespace stillframe::step {
namespace {

using cpython::Instruction;
using enum cpython::Opcode;

Result PushIfBound(Stepper& stepper, PyObject* value) {
  return value != nullptr ? stepper.Replace(0, Py_NewRef(value)) : Result::kNeedsInterpreter;
}

Result LoadSpecial(Stepper& stepper, PyObject* name) {
  PyObject* owner = stepper.Peek(1);
  PyRef found = PyRef::Borrow(cpython::FindInType(Py_TYPE(owner), name));
  if (!found) return Result::kNeedsInterpreter;
  const descrgetfunc bind = Py_TYPE(found.get())->tp_descr_get;
  return stepper.Replace(
      1, bind != nullptr ? bind(found.get(), owner, AsObject(Py_TYPE(owner))) : found.release());
}

Result Import(Stepper& stepper, PyObject* globals, PyObject* builtins, PyObject* name) {
  const PyRef import = PyRef::Borrow(cpython::NameIn(builtins, Name<"__import__">()));
  if (!import) return Result::kNeedsInterpreter;
  return stepper.Replace(
      2, PyObject_CallFunctionObjArgs(import.get(), name, globals, Py_None, stepper.Peek(1),
                                      stepper.Peek(2), nullptr));
}

Result ImportFrom(Stepper& stepper, PyObject* name) {
  PyObject* found = PyObject_GetAttr(stepper.Peek(1), name);
  if (found != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) {
    return stepper.Replace(0, found);
  }
  PyErr_Clear();
  return Result::kNeedsInterpreter;
}

}  // namespace

Result StepVariable(Stepper& stepper, const Instruction& instruction) {
  cpython::Frame& frame = stepper.frame;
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
      return PushIfBound(stepper, held);
    case kTakeLocal:
      stepper.stack.push_back(frame.SwapLocal(slot, {}));
      return Result::kDone;
    case kStoreLocal:
      frame.SwapLocal(slot, stepper.Pop());
      return Result::kDone;
    case kDeleteLocal:
      return frame.SwapLocal(slot, {}) ? Result::kDone : Result::kNeedsInterpreter;
    case kMakeCell: {
      PyRef cell = PyRef::Steal(PyCell_New(held));
      if (!cell) return Result::kRaised;
      frame.SwapLocal(slot, std::move(cell));
      return Result::kDone;
    }
    case kLoadFromCell:
      return PushIfBound(stepper, PyCell_GET(held));
    case kStoreInCell:
      return stepper.Discard(1, PyCell_Set(held, stepper.Peek(1)));
    default:
      if (PyCell_GET(held) == nullptr) return Result::kNeedsInterpreter;
      return stepper.Discard(0, PyCell_Set(held, nullptr));
  }
}

Result StepName(Stepper& stepper, const Instruction& instruction) {
  PyObject* name = instruction.object;
  PyObject* globals = PyFunction_GET_GLOBALS(stepper.frame.function());
  PyObject* builtins = cpython::BuiltinsOf(stepper.frame.function());
  switch (instruction.opcode) {
    case kLoadGlobal:
      return PushIfBound(stepper, cpython::GlobalOf(stepper.frame.function(), name));
    case kStoreGlobal:
      return stepper.Discard(1, PyDict_SetItem(globals, name, stepper.Peek(1)));
    case kDeleteGlobal:
      if (cpython::NameIn(globals, name) == nullptr) return Result::kNeedsInterpreter;
      return stepper.Discard(0, PyDict_DelItem(globals, name));
    case kLoadAttribute:
      return stepper.Replace(1, PyObject_GetAttr(stepper.Peek(1), name));
    case kStoreAttribute:
      return stepper.Discard(2, PyObject_SetAttr(stepper.Peek(1), name, stepper.Peek(2)));
    case kDeleteAttribute:
      return stepper.Discard(1, PyObject_SetAttr(stepper.Peek(1), name, nullptr));
    case kLoadSpecial:
      return LoadSpecial(stepper, name);
    case kImport:
      return Import(stepper, globals, builtins, name);
    case kImportFrom:
      return ImportFrom(stepper, name);
    case kLoadClassBuilder:
      return PushIfBound(stepper, cpython::NameIn(builtins, Name<"__build_class__">()));
    default: {
      PyTypeObject* type = Py_TYPE(stepper.Peek(1));
      const bool is_context = cpython::FindInType(type, Name<"__enter__">()) != nullptr &&
                              cpython::FindInType(type, Name<"__exit__">()) != nullptr;
      return is_context ? Result::kDone : Result::kNeedsInterpreter;
    }
  }
}

}  // namespace stillframe::step
