#include "frame_eval/cpython/operators.h"

#include <array>
#include <string>

#include "frame_eval/cpython/layouts.h"

namespace stillframe::cpython {
namespace {

struct Row {
  const char* symbol;
  const char* name;
  const char* reflected;
  binaryfunc apply = nullptr;
  binaryfunc apply_in_place = nullptr;
};

template <ternaryfunc kPower>
PyObject* Power(PyObject* base, PyObject* exponent) {
  return kPower(base, exponent, Py_None);
}

template <unaryfunc kFunction>
PyObject* Unary(PyObject* operand, PyObject* /*unused*/) {
  return kFunction(operand);
}

// In the order of `Operator`.
// clang-format off
const std::array<Row, 23> kRows = {{
    {"+",   "add",      "radd",      PyNumber_Add,            PyNumber_InPlaceAdd},
    {"-",   "sub",      "rsub",      PyNumber_Subtract,       PyNumber_InPlaceSubtract},
    {"*",   "mul",      "rmul",      PyNumber_Multiply,       PyNumber_InPlaceMultiply},
    {"/",   "truediv",  "rtruediv",  PyNumber_TrueDivide,     PyNumber_InPlaceTrueDivide},
    {"//",  "floordiv", "rfloordiv", PyNumber_FloorDivide,    PyNumber_InPlaceFloorDivide},
    {"%",   "mod",      "rmod",      PyNumber_Remainder,      PyNumber_InPlaceRemainder},
    {"**",  "pow",      "rpow",      Power<PyNumber_Power>,   Power<PyNumber_InPlacePower>},
    {"@",   "matmul",   "rmatmul",   PyNumber_MatrixMultiply, PyNumber_InPlaceMatrixMultiply},
    {"&",   "and",      "rand",      PyNumber_And,            PyNumber_InPlaceAnd},
    {"|",   "or",       "ror",       PyNumber_Or,             PyNumber_InPlaceOr},
    {"^",   "xor",      "rxor",      PyNumber_Xor,            PyNumber_InPlaceXor},
    {"<<",  "lshift",   "rlshift",   PyNumber_Lshift,         PyNumber_InPlaceLshift},
    {">>",  "rshift",   "rrshift",   PyNumber_Rshift,         PyNumber_InPlaceRshift},
    {"<",   "lt",       "gt"},
    {"<=",  "le",       "ge"},
    {"==",  "eq",       "eq"},
    {"!=",  "ne",       "ne"},
    {">",   "gt",       "lt"},
    {">=",  "ge",       "le"},
    {"-",   "neg",      "",          Unary<PyNumber_Negative>},
    {"+",   "pos",      "",          Unary<PyNumber_Positive>},
    {"~",   "invert",   "",          Unary<PyNumber_Invert>},
    {"abs", "abs",      "",          Unary<PyNumber_Absolute>},
}};
// clang-format on

const Row& RowOf(Operator op) { return kRows[static_cast<int>(op)]; }

// The reference is kept for good.
PyObject* Dunder(const std::string& name) {
  return PyUnicode_InternFromString(("__" + name + "__").c_str());
}

PyObject* CallIfDefined(PyObject* self, PyObject* name, PyObject* other) {
  PyRef method = PyRef::Borrow(FindInType(Py_TYPE(self), name));
  if (!method) Py_RETURN_NOTIMPLEMENTED;
  if (const descrgetfunc bind = Py_TYPE(method.get())->tp_descr_get) {
    method = PyRef::Steal(bind(method.get(), self, AsObject(Py_TYPE(self))));
  }
  return method ? PyObject_CallOneArg(method.get(), other) : nullptr;
}

}  // namespace

const char* SymbolOf(Operator op) { return RowOf(op).symbol; }

PyObject* MethodOf(Operator op, bool in_place) {
  return Dunder(std::string(in_place ? "i" : "") + RowOf(op).name);
}

PyObject* ReflectedMethodOf(Operator op) { return Dunder(RowOf(op).reflected); }

PyObject* ApplyOperator(Operator op, bool in_place, PyObject* left, PyObject* right) {
  if (IsComparison(op)) {
    return PyObject_RichCompare(left, right,
                                static_cast<int>(op) - static_cast<int>(Operator::kLess));
  }
  return (in_place ? RowOf(op).apply_in_place : RowOf(op).apply)(left, right);
}

PyObject* RequireBool(PyObject* object, PyObject* result) {
  if (PyBool_Check(result)) return Py_NewRef(result);
  if (PY_MINOR_VERSION >= 15)
    return PyErr_Format(PyExc_TypeError, "%T.__bool__() must return a bool, not %T", object,
                        result);
  return PyErr_Format(PyExc_TypeError, "__bool__ should return bool, returned %s",
                      Py_TYPE(result)->tp_name);
}

PyObject* RequireIterator(PyObject* object, PyObject* result) {
  if (PyIter_Check(result) != 0) return Py_NewRef(result);
  if (PY_MINOR_VERSION >= 15)
    return PyErr_Format(PyExc_TypeError, "%T.__iter__() must return an iterator, not %T", object,
                        result);
  return PyErr_Format(PyExc_TypeError, "iter() returned non-iterator of type '%.100s'",
                      Py_TYPE(result)->tp_name);
}

PyObject* ApplyAfterRefusal(Operator op, bool in_place, bool right_refused, PyObject* left,
                            PyObject* right) {
  const auto refuses = [](const PyRef& result) { return result.get() == Py_NotImplemented; };
  PyRef result = PyRef::Borrow(Py_NotImplemented);
  if (!right_refused) {
    if (in_place && FindInType(Py_TYPE(left), MethodOf(op, true)) != nullptr) {
      result = PyRef::Steal(CallIfDefined(left, MethodOf(op), right));
    }
    if (refuses(result) && (IsComparison(op) || Py_TYPE(left) != Py_TYPE(right))) {
      result = PyRef::Steal(CallIfDefined(right, ReflectedMethodOf(op), left));
    }
  }
  if (!refuses(result)) return result.release();
  if (op == Operator::kEqual || op == Operator::kNotEqual) {
    return PyBool_FromLong((left == right) == (op == Operator::kEqual));
  }
  std::string symbol = SymbolOf(op);
  if (in_place || op == Operator::kPower) symbol += in_place ? "=" : " or pow()";
  return PyErr_Format(PyExc_TypeError,
                      IsComparison(op) ? "'%s' not supported between instances of '%s' and '%s'"
                                       : "unsupported operand type(s) for %s: '%s' and '%s'",
                      symbol.c_str(), Py_TYPE(left)->tp_name, Py_TYPE(right)->tp_name);
}

}  // namespace stillframe::cpython
