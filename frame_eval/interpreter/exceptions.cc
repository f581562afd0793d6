// `raise`, and the instructions of handlers.
#include <algorithm>
#include <array>

#include "frame_eval/interpreter/interpreter.h"

namespace stillframe::step {
namespace {

using enum cpython::Opcode;

// One that makes an instance of itself when it is called.
bool IsOrdinaryClass(PyObject* object) {
  if (!PyExceptionClass_Check(object) || Py_TYPE(object)->tp_call != PyType_Type.tp_call) {
    return false;
  }
  const PyRef constructor = FindAttribute(object, "__new__");
  return constructor && PyCFunction_Check(constructor.get());
}

bool CanBeRaised(PyObject* object) {
  return PyExceptionInstance_Check(object) || IsOrdinaryClass(object);
}

PyRef Instantiate(PyObject* object) {
  return PyType_Check(object) ? PyRef::Steal(PyObject_CallNoArgs(object)) : PyRef::Borrow(object);
}

Result Raise(Stepper& stepper, int count) {
  if (count == 0) {
    PyRef handled = PyRef::Steal(PyErr_GetHandledException());
    if (!handled) return Result::kNeedsInterpreter;
    RestoreException(std::move(handled));
    return Result::kReraised;
  }
  PyObject* cause = count == 2 ? stepper.Peek(1) : Py_None;
  if (!CanBeRaised(stepper.Peek(count)) || (cause != Py_None && !CanBeRaised(cause))) {
    return Result::kNeedsInterpreter;
  }
  const PyRef exception = Instantiate(stepper.Peek(count));
  if (!exception) return Result::kRaised;
  if (count == 2) {
    PyRef instance = cause != Py_None ? Instantiate(cause) : PyRef();
    if (cause != Py_None && !instance) return Result::kRaised;
    PyException_SetCause(exception.get(), instance.release());
  }
  PyErr_SetObject(AsObject(Py_TYPE(exception.get())), exception.get());
  return Result::kRaised;
}

Result Match(Stepper& stepper) {
  PyObject* wanted = stepper.Peek(1);
  const std::span<PyObject* const> classes =
      PyTuple_Check(wanted) ? ItemsOfSequence(wanted) : stepper.Top(1);
  if (!std::ranges::all_of(classes, [](PyObject* type) { return PyExceptionClass_Check(type); })) {
    return Result::kNeedsInterpreter;
  }
  return stepper.Replace(1, PyBool_FromLong(PyErr_GivenExceptionMatches(stepper.Peek(2), wanted)));
}

Result CallExit(Stepper& stepper, int depth) {
  PyObject* exception = stepper.Peek(1);
  const PyRef traceback = PyRef::Steal(PyException_GetTraceback(exception));
  const std::array arguments = {AsObject(Py_TYPE(exception)), exception,
                                traceback ? traceback.get() : Py_None};
  return stepper.Replace(
      0, PyObject_Vectorcall(stepper.Peek(depth), arguments.data(), arguments.size(), nullptr));
}

}  // namespace

Result StepException(Stepper& stepper, const cpython::Instruction& instruction) {
  PyThreadState* thread = stepper.frame.thread();
  switch (instruction.opcode) {
    case kRaise:
      return Raise(stepper, instruction.argument);
    case kReraise:
      if (instruction.argument != 0) stepper.frame.ReturnTo(stepper.Peek(instruction.argument + 1));
      RestoreException(stepper.Pop());
      return Result::kReraised;
    case kPushException: {
      PyRef exception = stepper.Pop();
      stepper.stack.push_back(cpython::SwapHandledException(thread, exception));
      return stepper.Replace(0, exception.release());
    }
    case kPopException:
      cpython::SwapHandledException(thread, stepper.Pop());
      return Result::kDone;
    case kMatchException:
      return Match(stepper);
    default:
      return CallExit(stepper, instruction.argument);
  }
}

}  // namespace stillframe::step
