#include "frame_eval/interpreter/results.h"

#include "frame_eval/cpython/operators.h"

namespace stillframe::step {
namespace {

PyObject* AsLength(PyObject* result) {
  const PyRef index = PyRef::Steal(PyNumber_Index(result));
  if (!index) return nullptr;
  if (PyNumber_AsSsize_t(index.get(), nullptr) < 0)
    return PyErr_Format(PyExc_ValueError, "__len__() should return >= 0");
  const Py_ssize_t length = PyNumber_AsSsize_t(index.get(), PyExc_OverflowError);
  return length < 0 ? nullptr : PyLong_FromSsize_t(length);
}

PyObject* AsBool(PyObject* result, bool negated) {
  const int truth = PyObject_IsTrue(result);
  return truth < 0 ? nullptr : PyBool_FromLong((truth != 0) != negated ? 1 : 0);
}

Result Apply(Stepper& stepper, ResultUse use, PyRef result) {
  const cpython::Instruction& instruction = stepper.instruction();
  const char* type = Py_TYPE(result.get())->tp_name;
  switch (use) {
    case ResultUse::kPush:
      return stepper.Replace(0, result.release());
    case ResultUse::kDrop:
      return Result::kDone;
    case ResultUse::kInitialize:
      if (result.get() == Py_None) return Result::kDone;
      return stepper.Replace(
          0, PyErr_Format(PyExc_TypeError, "__init__() should return None, not '%.200s'", type));
    case ResultUse::kLength:
    case ResultUse::kTruthOfLength:
      return stepper.Replace(0, AsLength(result.get()));
    case ResultUse::kMembership:
      return stepper.Replace(0, AsBool(result.get(), instruction.flag));
    case ResultUse::kTruth:
      return stepper.Replace(1, cpython::RequireBool(stepper.Peek(1), result.get()));
    default:
      if (result.get() != Py_NotImplemented) {
        return stepper.Replace(
            2, use == ResultUse::kInequality ? AsBool(result.get(), true) : result.release());
      }
      return stepper.Replace(
          2, cpython::ApplyAfterRefusal(static_cast<cpython::Operator>(instruction.argument),
                                        instruction.flag, use == ResultUse::kRightOperand,
                                        stepper.Peek(2), stepper.Peek(1)));
  }
}

}  // namespace

Result UseResult(Stepper& stepper, ResultUse use, PyRef result) {
  const Result outcome = Apply(stepper, use, std::move(result));
  if (outcome != Result::kDone) return outcome;
  if (RepeatsInstruction(use)) return stepper.Step();
  ++stepper.position;
  return outcome;
}

}  // namespace stillframe::step
