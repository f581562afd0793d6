// Interprets `raise`, and the instructions of `except`, `finally` and `with` handlers.
#include <array>

#include "frame_eval/interpreter/interpreter.h"

namespace stillframe::interpreter {
namespace {

using enum cpython::Opcode;

// Whether this is an exception class that is sure to return an instance of itself when called.
bool IsPlainExceptionClass(PyObject* object) {
  if (!PyExceptionClass_Check(object) || Py_TYPE(object)->tp_call != PyType_Type.tp_call) {
    return false;
  }
  const PyRef constructor = FindAttribute(object, "__new__");
  return constructor && PyCFunction_Check(constructor.get());
}

bool CanBeRaised(PyObject* object) {
  return PyExceptionInstance_Check(object) || IsPlainExceptionClass(object);
}

PyRef Instantiate(PyObject* object) {
  return PyType_Check(object) ? PyRef::Steal(PyObject_CallNoArgs(object)) : PyRef::Borrow(object);
}

Result Raise(Interpreter& interpreter, int count) {
  if (count == 0) {
    PyRef handled = PyRef::Steal(PyErr_GetHandledException());
    if (!handled) return Result::kNeedsCPython;
    RestoreException(std::move(handled));
    return Result::kReraised;
  }
  PyObject* cause = count == 2 ? interpreter.Peek(1) : Py_None;
  if (!CanBeRaised(interpreter.Peek(count)) || (cause != Py_None && !CanBeRaised(cause))) {
    return Result::kNeedsCPython;
  }
  const PyRef exception = Instantiate(interpreter.Peek(count));
  if (!exception) return Result::kRaised;
  if (count == 2) {
    PyRef instance = cause != Py_None ? Instantiate(cause) : PyRef();
    if (cause != Py_None && !instance) return Result::kRaised;
    PyException_SetCause(exception.get(), instance.release());
  }
  PyErr_SetObject(AsObject(Py_TYPE(exception.get())), exception.get());
  return Result::kRaised;
}

Result Match(Interpreter& interpreter) {
  PyObject* wanted = interpreter.Peek(1);
  if (!CanBeCaught(wanted)) return Result::kNeedsCPython;
  return interpreter.Replace(
      1, PyBool_FromLong(PyErr_GivenExceptionMatches(interpreter.Peek(2), wanted)));
}

Result CallExit(Interpreter& interpreter, int depth) {
  PyObject* exception = interpreter.Peek(1);
  const PyRef traceback = PyRef::Steal(PyException_GetTraceback(exception));
  // From 3.14 on, CPython may keep the context manager in the slot above its unbound `__exit__`.
  constexpr int kDepthOfSelf = 4;
  PyObject* self = depth > kDepthOfSelf ? interpreter.Peek(kDepthOfSelf) : nullptr;
  const std::array all = {self, AsObject(Py_TYPE(exception)), exception,
                          traceback ? traceback.get() : Py_None};
  const auto arguments = std::span(all).subspan(self != nullptr ? 0 : 1);
  return interpreter.Replace(
      0, PyObject_Vectorcall(interpreter.Peek(depth), arguments.data(), arguments.size(), nullptr));
}

}  // namespace

Result StepException(Interpreter& interpreter, const cpython::Instruction& instruction) {
  PyThreadState* thread = interpreter.frame.thread();
  switch (instruction.opcode) {
    case kRaise:
      return Raise(interpreter, instruction.argument);
    case kReraise:
      if (instruction.argument != 0)
        interpreter.frame.ReturnTo(interpreter.Peek(instruction.argument + 1));
      RestoreException(interpreter.Pop());
      return Result::kReraised;
    case kPushException: {
      PyRef exception = interpreter.Pop();
      interpreter.stack.push_back(cpython::SwapHandledException(thread, exception));
      return interpreter.Replace(0, exception.release());
    }
    case kPopException:
      cpython::SwapHandledException(thread, interpreter.Pop());
      return Result::kDone;
    case kMatchException:
      return Match(interpreter);
    default:
      return CallExit(interpreter, instruction.argument);
  }
}

}  // namespace stillframe::interpreter
