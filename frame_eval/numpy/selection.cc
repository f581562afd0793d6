// `where` and `clip`.
#include <algorithm>

#include "frame_eval/numpy/expression.h"
#include "frame_eval/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::numpy {
namespace {

using ir::Op;
using ir::Value;

const Term* Where(Tracer& tracer, const Call& call) {
  const auto [condition, x, y] = call.Bind(1, {"/condition", "/x", "/y"});
  if (y == nullptr) trace::Unsupported("`np.where` with one argument");
  for (const Term* operand : {condition, x, y}) RequireNumeric(call.name, operand);
  const DType dtype = ResultType({x, y});
  Expression where(tracer, "where", {condition, x, y});
  Value* result = where.Apply(Op::kSelect, {where.Operand(0, DType::kBool), where.Operand(1, dtype),
                                            where.Operand(2, dtype)});
  // Unlike a ufunc, it makes an array even of scalars.
  return where.is_array() ? where.Finish(result)
                          : tracer.terms.Numpy(CopyAs(tracer, result, dtype, {}, {}));
}

// From NumPy 2.1, a Python int beyond the range of an integer array is no bound at all.
const Term* Loosen(Tracer& tracer, const Term* array, const Term* bound, Op inwards) {
  if (!IsInteger(array->dtype()) || !bound->is_python_scalar() || !IsInteger(bound->dtype()))
    return bound;
  if (PyArray_RUNTIME_VERSION <= NPY_2_0_API_VERSION) return bound;
  const ir::Interval range = ir::Interval::Of(array->dtype());
  const ir::Int128 limit =
      inwards == Op::kMaximum ? range.low : std::min<ir::Int128>(range.high, INT64_MAX);
  return tracer.terms.Python(
      tracer.builder.Apply(inwards, {bound->value, tracer.builder.Integer(DType::kInt64, limit)}));
}

const Term* Clip(Tracer& tracer, const Term* array, const Term* low, const Term* high,
                 const Term* out) {
  for (const Term* operand : {array, low, high}) {
    if (!IsAbsent(operand) || operand == array) RequireNumeric("clip", operand);
  }
  if (array->is_python_scalar()) array = tracer.terms.Numpy(array->value);
  const Term* target = IsAbsent(out) ? nullptr : out;
  if (IsAbsent(low) && IsAbsent(high)) return ApplyUfunc(tracer, "positive", {array}, target);
  if (!IsAbsent(low)) low = Loosen(tracer, array, low, Op::kMaximum);
  if (!IsAbsent(high)) high = Loosen(tracer, array, high, Op::kMinimum);
  if (IsAbsent(low)) return ApplyUfunc(tracer, "minimum", {array, high}, target);
  if (IsAbsent(high)) return ApplyUfunc(tracer, "maximum", {array, low}, target);

  const DType dtype = ResolveLoop("clip", {array, low, high})[0];
  Expression clip(tracer, "clip", {array, low, high}, target);
  // Between zeros of either sign, NumPy from 2.1 keeps the element if the bounds are numbers.
  const bool keeps_element =
      PyArray_RUNTIME_VERSION > NPY_2_0_API_VERSION && low->rank() == 0 && high->rank() == 0;
  Value* result = clip.Operand(0, dtype);
  for (const auto& [index, op] : {std::pair(1, Op::kMaximum), std::pair(2, Op::kMinimum)}) {
    Value* bound = clip.Operand(index, dtype);
    result = clip.Apply(op, keeps_element ? ir::Values{bound, result} : ir::Values{result, bound});
  }
  return clip.Finish(result);
}

}  // namespace

void AddSelection(FunctionTable& table) {
  table.Add("numpy", "where", Where);
  table.Add("numpy", "clip", [](Tracer& tracer, const Call& call) {
    const auto [a, a_min, a_max, out, min, max] =
        call.Bind(1, {"a", "a_min", "a_max", "out", "*min", "*max"});
    if (a_min == nullptr && a_max == nullptr) return Clip(tracer, a, min, max, out);
    if (a_min == nullptr || a_max == nullptr || min != nullptr || max != nullptr) {
      trace::Fails("`np.clip` needs both of its bounds, given once");
    }
    return Clip(tracer, a, a_min, a_max, out);
  });
  table.AddArrayMethod("clip", [](Tracer& tracer, const Call& call) {
    const auto [a, min, max, out] = call.Bind(1, {"/self", "min", "max", "out"});
    return Clip(tracer, a, min, max, out);
  });
}

}  // namespace stillframe::numpy
