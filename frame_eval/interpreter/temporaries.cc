#include "frame_eval/interpreter/temporaries.h"

#include <string_view>

#include "frame_eval/cpython/operators.h"
#include "frame_eval/cpython/origins.h"
#include "frame_eval/support/trials.h"

namespace stillframe::interpreter {
namespace {

using cpython::Operator;
using OperandPair = std::array<PyObject*, 2>;

bool IsLargeArray(PyObject* object) {
  // NumPy's C API is loaded lazily, so the name of the type is tested first.
  if (!HasNumpy() &&
      (std::string_view(Py_TYPE(object)->tp_name) != "numpy.ndarray" || !NoticeNumpy()))
    return false;
  return PyArray_CheckExact(object) && PyArray_NBYTES(AsArray(object)) >= kLeastReusedBytes;
}

bool CanHoldResult(Operator op, const OperandPair& operands, int side) {
  PyObject* given = operands[1 - side];
  if (!IsLargeArray(operands[side])) return false;
  const bool is_numeric = PyArray_CheckExact(given) || PyArray_CheckAnyScalar(given);
  if (!is_numeric ||
      (side == 1 && PyArray_IsScalar(given, ComplexFloating) && !ScalarReusesTemporaries()))
    return false;
  PyArrayObject* own = AsArray(operands[side]);
  if (!PyArray_CHKFLAGS(own, NPY_ARRAY_OWNDATA | NPY_ARRAY_WRITEABLE) ||
      PyArray_CHKFLAGS(own, NPY_ARRAY_WRITEBACKIFCOPY))
    return false;
  const PyRef converted = PyRef::Steal(PyArray_EnsureArray(Py_NewRef(given)));
  if (!converted) {
    DropError();
    return false;
  }
  PyArrayObject* other = AsArray(converted.get());
  return (PyArray_NDIM(other) == 0 || PyArray_SAMESHAPE(own, other)) &&
         MayReuseOperand(op, side, PyArray_DESCR(own), PyArray_DESCR(other));
}

template <typename IsTemporary>
PyObject* ApplyWithReuse(Operator op, const OperandPair& operands, IsTemporary is_temporary) {
  for (const int side : {0, 1}) {
    if (Py_REFCNT(operands[side]) == 1 && CanHoldResult(op, operands, side) && is_temporary(side))
      return cpython::ApplyOperator(op, /*in_place=*/true, operands[side], operands[1 - side]);
  }
  return cpython::ApplyOperator(op, /*in_place=*/false, operands[0], operands[1]);
}

// The two low bits of `plan` say which operands are temporaries, and the rest is the operator.
PyObject* ApplyToCopyOfTemporary(PyObject* plan, PyObject* const* arguments, Py_ssize_t /*count*/) {
  const int64_t bits = PyLong_AsLongLong(plan);
  const auto op = static_cast<Operator>(bits >> 2);
  const OperandPair operands = {arguments[0], arguments[1]};
  for (const int side : {0, 1}) {
    PyObject* other = operands[1 - side];
    if ((bits & (1 << side)) == 0 || !CanHoldResult(op, operands, side)) continue;
    if (PyArray_IS_C_CONTIGUOUS(AsArray(operands[side])) || !PyArray_CheckExact(other))
      return cpython::ApplyOperator(op, /*in_place=*/false, operands[side], other);
    const PyRef copy = PyRef::Steal(PyArray_NewCopy(AsArray(operands[side]), NPY_KEEPORDER));
    return copy ? cpython::ApplyOperator(op, /*in_place=*/true, copy.get(), other) : nullptr;
  }
  return cpython::ApplyOperator(op, /*in_place=*/false, operands[0], operands[1]);
}

// Runs the loop of `sum`. `item` is the first item, which has already been taken from the iterator.
PyObject* SumArrays(PyRef total, PyRef item, PyObject* iterator) {
  for (; item; item = PyRef::Steal(PyIter_Next(iterator))) {
    total = PyRef::Steal(
        ApplyWithReuse(Operator::kAdd, {total.get(), item.get()}, [](int) { return true; }));
    if (!total) return nullptr;
    item = {};
  }
  return PyErr_Occurred() == nullptr ? total.release() : nullptr;
}

// Calls `sum` if it may add large arrays, and otherwise returns nothing. `start` may be null.
std::optional<PyObject*> TryToSum(PyObject* sum, PyObject* iterable, PyObject* start) {
  const bool is_sequence = PyList_CheckExact(iterable) || PyTuple_CheckExact(iterable);
  if (is_sequence ? Py_SIZE(iterable) == 0 || !IsLargeArray(ItemsOfSequence(iterable)[0])
                  : !PyGen_CheckExact(iterable))
    return std::nullopt;
  // `sum` rejects some start values, such as strings, before it takes an item.
  if (start != nullptr && !PyLong_CheckExact(start) && !PyFloat_CheckExact(start) &&
      !IsLargeArray(start))
    return std::nullopt;
  PyRef total = start != nullptr ? PyRef::Borrow(start) : PyRef::Steal(PyLong_FromLong(0));
  const PyRef iterator = PyRef::Steal(PyObject_GetIter(iterable));
  PyRef first = iterator ? PyRef::Steal(PyIter_Next(iterator.get())) : PyRef();
  if (!first || (IsLargeArray(first.get()) && SumReusesTemporaries()))
    return SumArrays(std::move(total), std::move(first), iterator.get());
  const PyRef chain = FindInModule("itertools", "chain");
  const PyRef all =
      PyRef::Steal(PyObject_CallFunction(chain.get(), "(N)O", first.release(), iterator.get()));
  return all ? PyObject_CallFunctionObjArgs(sum, all.get(), total.get(), nullptr) : nullptr;
}

}  // namespace

bool MayReuseOperand(Operator op, int side, PyArray_Descr* own, PyArray_Descr* other) {
  using enum Operator;
  const bool commutes = op == kAdd || op == kMultiply || op == kAnd || op == kOr || op == kXor;
  const bool is_inexact = PyDataType_ISFLOAT(own) || PyDataType_ISCOMPLEX(own);
  const bool reuses_left = op == kSubtract || op == kFloorDivide || op == kLeftShift ||
                           op == kRightShift || (op == kDivide && is_inexact);
  return (commutes || (side == 0 && reuses_left)) && PyDataType_ISNUMBER(own) &&
         PyArray_CanCastTypeTo(other, own, NPY_SAFE_CASTING) != 0;
}

bool SumReusesTemporaries() { return PassesTrial("sum_reuses_temporaries"); }

bool ScalarReusesTemporaries() { return PassesTrial("scalar_reuses_temporaries"); }

PyObject* ApplyToStack(const Interpreter& interpreter, Operator op) {
  return ApplyWithReuse(op, {interpreter.Peek(2), interpreter.Peek(1)}, [&](int side) {
    return cpython::OriginOf(interpreter.bytecode, interpreter.position, 2 - side) !=
           cpython::Origin::kVariable;
  });
}

std::optional<PyObject*> TryToCallOnTemporaries(const Interpreter& interpreter, PyObject* callable,
                                                int argument_count) {
  if (!PyCFunction_CheckExact(callable) || argument_count < 1 || argument_count > 2)
    return std::nullopt;
  const std::string_view name = reinterpret_cast<PyCFunctionObject*>(callable)->m_ml->ml_name;
  if (name == "sum" && FindInModule("builtins", "sum").get() == callable) {
    return TryToSum(callable, interpreter.Peek(argument_count),
                    argument_count == 2 ? interpreter.Peek(1) : nullptr);
  }
  if (argument_count != 2 || !IsLargeArray(interpreter.Peek(1)) ||
      !IsLargeArray(interpreter.Peek(2)))
    return std::nullopt;
  for (int index = 0; index < static_cast<int>(Operator::kLess); ++index) {
    const auto op = static_cast<Operator>(index);
    if (FindInModule("operator", ToString(cpython::MethodOf(op)).c_str()).get() == callable)
      return ApplyToStack(interpreter, op);
  }
  return std::nullopt;
}

PyRef OperatorOnTemporaries(Operator op, std::array<bool, 2> is_temporary) {
  static PyMethodDef method = {
      "operator",
      reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(ApplyToCopyOfTemporary)),
      METH_FASTCALL, nullptr};
  const PyRef plan = PyRef::Steal(PyLong_FromLong(
      (static_cast<int>(op) << 2) | (is_temporary[1] ? 2 : 0) | (is_temporary[0] ? 1 : 0)));
  return plan ? PyRef::Steal(PyCFunction_New(&method, plan.get())) : PyRef();
}

}  // namespace stillframe::interpreter
