#include "frame_eval/interpreter/results.h"

#include "frame_eval/cpython/operators.h"

namespace stillframe::interpreter {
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

Result Apply(Interpreter& interpreter, ResultUse use, PyRef result) {
  const cpython::Instruction& instruction = interpreter.instruction();
  const char* type = Py_TYPE(result.get())->tp_name;
  switch (use) {
    case ResultUse::kPush:
    case ResultUse::kNextItem:
    case ResultUse::kItemOfIterator:
      return interpreter.Replace(0, result.release());
    case ResultUse::kDrop:
      return Result::kDone;
    case ResultUse::kInitialize:
      if (result.get() == Py_None) return Result::kDone;
      return interpreter.Replace(
          0, PyErr_Format(PyExc_TypeError, "__init__() should return None, not '%.200s'", type));
    case ResultUse::kLength:
    case ResultUse::kTruthOfLength:
      return interpreter.Replace(0, AsLength(result.get()));
    case ResultUse::kMembership:
      return interpreter.Replace(0, AsBool(result.get(), instruction.flag));
    case ResultUse::kIterator:
      return interpreter.Replace(1, cpython::RequireIterator(interpreter.Peek(1), result.get()));
    case ResultUse::kTruth:
      return interpreter.Replace(1, cpython::RequireBool(interpreter.Peek(1), result.get()));
    default:
      if (result.get() != Py_NotImplemented) {
        return interpreter.Replace(
            2, use == ResultUse::kInequality ? AsBool(result.get(), true) : result.release());
      }
      return interpreter.Replace(
          2, cpython::ApplyAfterRefusal(static_cast<cpython::Operator>(instruction.argument),
                                        instruction.flag, use == ResultUse::kRightOperand,
                                        interpreter.Peek(2), interpreter.Peek(1)));
  }
}

}  // namespace

void CompleteAttributeError(PyObject* owner, PyObject* name) {
  if (PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return;
  PyRef exception = TakeException();
  auto* fields = reinterpret_cast<PyAttributeErrorObject*>(exception.get());
  if (fields->name == nullptr && fields->obj == nullptr) {
    fields->name = Py_NewRef(name);
    fields->obj = Py_NewRef(owner);
  }
  RestoreException(std::move(exception));
}

Result UseResult(Interpreter& interpreter, ResultUse use, PyRef result) {
  if (!result) {
    const bool ends_loop = use == ResultUse::kItemOfIterator
                               ? PyErr_ExceptionMatches(PyExc_StopIteration) != 0
                               : use == ResultUse::kNextItem && PyErr_Occurred() == nullptr;
    if (!ends_loop) return Result::kRaised;
    PyErr_Clear();
    interpreter.Discard(interpreter.instruction().argument, 0);
    interpreter.position = interpreter.instruction().target;
    return Result::kDone;
  }
  const Result outcome = Apply(interpreter, use, std::move(result));
  if (outcome != Result::kDone) return outcome;
  if (RepeatsInstruction(use)) return interpreter.Step();
  ++interpreter.position;
  return outcome;
}

}  // namespace stillframe::interpreter
