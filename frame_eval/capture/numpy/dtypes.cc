#include "frame_eval/capture/numpy/dtypes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "codegen/ir/arrays.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture::numpy {
namespace {

// A weak scalar adopts the dtype of the other operand. Python's bools are not weak.
bool IsWeak(const AbstractValue* value) {
  return value->is_python_scalar() && value->dtype() != DType::kBool;
}

PyObject* PythonTypeOf(DType dtype) {
  if (IsComplex(dtype)) return AsObject(&PyComplex_Type);
  return AsObject(IsFloat(dtype) ? &PyFloat_Type : &PyLong_Type);
}

// Takes ownership of the result of a Python call, and bails out if the call has raised.
PyRef Succeeded(PyObject* result) {
  if (result != nullptr) return PyRef::Steal(result);
  core::BailOut({Reason::kPythonError, TakeErrorText()});
}

DType Supported(PyObject* descr) {
  const std::optional<DType> dtype = DTypeOf(reinterpret_cast<PyArray_Descr*>(descr));
  if (dtype.has_value()) return *dtype;
  core::BailOut({Reason::kArithmeticInDtype, ToString(descr)});
}

// The program never sees the dtype that an operand is cast to, so an equivalent one will do.
DType OperandDType(PyObject* descr) {
  switch (reinterpret_cast<PyArray_Descr*>(descr)->type_num) {
    case NPY_LONGLONG:
      return DType::kInt64;
    case NPY_ULONGLONG:
      return DType::kUInt64;

    default:
      return Supported(descr);
  }
}

}  // namespace

PyObject* UfuncNamed(const std::string& name) {
  // Capture asks several times for each operation. The references are never released.
  static auto* const known = new absl::flat_hash_map<std::string, PyObject*>;
  if (const auto found = known->find(name); found != known->end()) return found->second;
  PyObject* ufunc = FindInModule("numpy._core.umath", name.c_str()).release();
  if (ufunc != nullptr) known->emplace(name, ufunc);
  return ufunc;
}

std::vector<DType> ResolveLoop(PyObject* ufunc, const AbstractValues& operands,
                               std::optional<DType> wanted) {
  std::vector<PyObject*> given(AsUfunc(ufunc).nargs, Py_None);
  std::vector<PyObject*> signature = given;
  for (size_t i = 0; i < operands.size(); ++i)
    given[i] = IsWeak(operands[i]) ? PythonTypeOf(operands[i]->dtype())
                                   : AsObject(DescrOf(operands[i]->dtype()));
  if (wanted.has_value())
    std::fill(signature.begin() + std::ssize(operands), signature.end(),
              AsObject(DescrOf(*wanted)));
  const PyRef arguments = NewTuple(std::array{NewTuple(given).get()});
  const PyRef options = Succeeded(Py_BuildValue("{sO}", "signature", NewTuple(signature).get()));
  const PyRef resolved = Succeeded(
      PyObject_Call(FindAttribute(ufunc, "resolve_dtypes").get(), arguments.get(), options.get()));
  std::vector<DType> dtypes;
  for (PyObject* descr : ItemsOfSequence(resolved.get()))
    dtypes.push_back(dtypes.size() < operands.size() ? OperandDType(descr) : Supported(descr));
  return dtypes;
}

DType WideDType(DType dtype) {
  if (IsInexact(dtype)) return dtype;
  return IsUnsigned(dtype) ? DType::kUInt64 : DType::kInt64;
}

void RequireCast(DType from, DType to) {
  if (IsComplex(from) && !IsComplex(to) && to != DType::kBool)
    core::BailOut(Reason::kCastOfComplexNumbersToRealOnes);
}

const AbstractValue* PackComplex(Context& context, const AbstractValue* value) {
  if (value->form != Form::kComplex) return value;
  return context.values.Python(
      context.builder.Apply(Op::kComplex, {value->items[0]->ir_value, value->items[1]->ir_value}));
}

const AbstractValue* PythonComplex(Context& context, Value* scalar) {
  scalar = context.builder.Cast(scalar, DType::kComplex128);
  return context.values.Compound(
      Form::kComplex, {context.values.Python(context.builder.Apply(Op::kReal, {scalar})),
                       context.values.Python(context.builder.Apply(Op::kImaginary, {scalar}))});
}

DType ResultType(const AbstractValues& operands) {
  const PyRef samples = Succeeded(PyTuple_New(std::ssize(operands)));
  Py_ssize_t next = 0;
  for (const AbstractValue* operand : operands) {
    PyRef sample = PyRef::Borrow(AsObject(DescrOf(operand->dtype())));
    if (IsWeak(operand)) {
      sample = Succeeded(PyObject_CallNoArgs(PythonTypeOf(operand->dtype())));
    }
    PyTuple_SET_ITEM(samples.get(), next++, sample.release());
  }
  const PyRef function = FindInModule("numpy._core.multiarray", "result_type");
  return Supported(Succeeded(PyObject_CallObject(function.get(), samples.get())).get());
}

bool CanCastSameKind(DType from, DType to) {
  return PyArray_CanCastTypeTo(DescrOf(from), DescrOf(to), NPY_SAME_KIND_CASTING) != 0;
}

DType ParseDType(Context& context, const AbstractValue* argument, DType if_absent) {
  if (IsAbsent(argument)) return if_absent;
  PyObject* constant = context.inputs.AsConstant(argument);
  if (constant == nullptr) core::BailOutOn(Reason::kDtypeGivenAs, argument);
  PyArray_Descr* descr = nullptr;
  PyArray_DescrConverter(constant, &descr);
  return Supported(Succeeded(AsObject(descr)).get());
}

void RequireNumeric(const std::string& function, const AbstractValue* value) {
  if (!value->is_numeric()) core::BailOutOn({Reason::kOperatorOnValue, function}, value);
}

const AbstractValue* Unwrap(Context& context, const AbstractValue* value) {
  if (!value->is_array() || value->rank() > 0) return value;
  return context.values.Numpy(ir::GetElement(context.builder, value->ir_value, {}));
}

const AbstractValue* AsUInt64Constant(Context& context, const AbstractValue* operand) {
  if (operand->form != Form::kConstant || !PyLong_CheckExact(operand->object)) return operand;
  const uint64_t value = PyLong_AsUnsignedLongLong(operand->object);
  if (PyErr_Occurred() == nullptr)
    return context.values.Numpy(context.builder.Integer(DType::kUInt64, value));
  PyErr_Clear();
  return operand;
}

Value* FitsIn(ir::Builder& builder, Value* integer, DType dtype) {
  const ir::Interval wanted = ir::Interval::Of(dtype);
  const ir::Interval own = ir::Interval::Of(integer->dtype());
  Value* low = builder.Integer(integer->dtype(), std::max(wanted.low, own.low));
  Value* high = builder.Integer(integer->dtype(), std::min(wanted.high, own.high));
  return builder.And(builder.LessEqual(low, integer), builder.LessEqual(integer, high));
}

Value* CastScalar(Context& context, Value* scalar, DType dtype, const std::string& name) {
  ir::Builder& builder = context.builder;
  RequireCast(scalar->dtype(), dtype);
  if (scalar->dtype() == dtype) return scalar;
  if (IsComplex(dtype)) {
    const bool has_parts = IsComplex(scalar->dtype());
    return builder.Apply(
        Op::kComplex, {CastScalar(context, has_parts ? builder.Apply(Op::kReal, {scalar}) : scalar,
                                  PartOf(dtype), name),
                       has_parts ? CastScalar(context, builder.Apply(Op::kImaginary, {scalar}),
                                              PartOf(dtype), name)
                                 : builder.Float(PartOf(dtype), 0)});
  }
  // An integer may overflow a float16, and a float16 cannot hold the limits below.
  if (dtype == DType::kFloat16 ? IsInteger(scalar->dtype()) : scalar->dtype() == DType::kFloat16)
    scalar = builder.Cast(scalar, DType::kFloat32);
  Value* result = builder.Cast(scalar, dtype);
  const uint32_t errors = ir::PossibleErrors(Op::kCast, scalar->dtype(), dtype);
  if (errors == kOverflow && !builder.Apply(Op::kIsFinite, {result})->Is(1)) {
    context.deopt.ReportResult(Op::kCast, {scalar, scalar, result}, name, errors);
  } else if (errors == kInvalid) {
    // The result for a number far out of range depends on NumPy's loop, so NumPy must cast it.
    const double limit = SizeOf(dtype) == 8 ? 0x1p63 : 0x1p31;
    const double highest = IsUnsigned(dtype) && SizeOf(dtype) >= 4 ? 2 * limit : limit;
    context.deopt.Check(
        builder.And(builder.LessEqual(builder.Float(scalar->dtype(), -limit), scalar),
                    builder.Less(scalar, builder.Float(scalar->dtype(), highest))),
        Reason::kFloatOutOfRangeForInteger);
  }
  return result;
}

Value* ConvertOperand(Context& context, const AbstractValue* scalar, DType dtype) {
  Value* value = scalar->ir_value;
  if (IsWeak(scalar) && IsInteger(value->dtype())) {
    if (IsInteger(dtype)) {
      context.deopt.Check(FitsIn(context.builder, value, dtype),
                          Reason::kPythonIntOutOfRangeForDtype);
    }
    if (dtype == DType::kFloat16)
      return CastScalar(context, context.builder.Cast(value, DType::kFloat64), dtype);
    if (IsInexact(dtype))
      return context.builder.Cast(context.builder.Cast(value, DType::kFloat64), dtype);
  }
  return CastScalar(context, value, dtype);
}

Value* ConvertItem(Context& context, const AbstractValue* scalar, DType dtype) {
  // NumPy converts a scalar to a signed dtype as `int()` does, and a Python number to an unsigned
  // dtype too. Everything else is a cast.
  if (scalar->dtype() != dtype && (IsSigned(dtype) || (IsUnsigned(dtype) && IsWeak(scalar)))) {
    scalar = context.values.Python(TruncateToInt(context, scalar->ir_value));
  }
  return ConvertOperand(context, scalar, dtype);
}

Value* TruncateToInt(Context& context, Value* scalar) {
  if (!IsInexact(scalar->dtype())) {
    context.deopt.Check(FitsIn(context.builder, scalar, DType::kInt64), Reason::kIntOverflow);
  }
  return CastScalar(context, scalar, DType::kInt64);
}

Value* AsIndex(Context& context, const AbstractValue* value) {
  if (!value->is_numeric() || value->rank() > 0 || IsInexact(value->dtype())) return nullptr;
  if (value->dtype() == DType::kBool && !value->is_python_scalar()) return nullptr;
  return TruncateToInt(context, Unwrap(context, value)->ir_value);
}

}  // namespace stillframe::capture::numpy
