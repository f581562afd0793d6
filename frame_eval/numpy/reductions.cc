// Reductions over any axes.
#include "codegen/graph/arrays.h"
#include "frame_eval/numpy/expression.h"
#include "frame_eval/numpy/numpy.h"

namespace stillframe::numpy {
namespace {

using ir::Op;
using ir::Value;

class Reduction {
 public:
  Reduction(Tracer& tracer, const Call& call, const Term* source, const Term* axis,
            const Term* keepdims)
      : tracer_(tracer) {
    RequireNumeric(call.name, source);

    source_ = Unwrap(tracer, source)->value;
    axes_ = ParseAxes(axis, call.name.ends_with("mean"));
    keeps_axes_ = keepdims != nullptr && tracer.StaticInt(keepdims, "`keepdims`") != 0;
  }

  DType dtype() const { return source_->dtype(); }

  // How many elements go into each result, which must be some.
  Value* CheckedCount() {
    ir::Builder& builder = tracer_.builder;
    ir::Values extents;
    for (const int axis : ir::Without(ir::COrder(source_->type.rank()), ~axes_)) {
      Value* extent = extents.emplace_back(source_->type.shape[axis]);
      tracer_.Check(builder.Less(builder.Int(0), extent), "a reduction has no elements");
    }
    return builder.Product(extents);
  }

  const Term* Run(Op combine, DType dtype) {
    if (source_->is_array()) {
      return tracer_.terms.Numpy(ir::Reduce(tracer_.builder, combine,
                                            CastArray(tracer_, source_, dtype), axes_, keeps_axes_,
                                            tracer_.FailureExit()));
    }
    Value* scalar = CastScalar(tracer_, source_, dtype);
    // A sum starts from +0, which a -0 does not survive.
    if (combine == Op::kAdd && IsFloat(dtype))
      scalar = tracer_.builder.Add(tracer_.builder.Float(dtype, 0), scalar);
    return tracer_.terms.Numpy(scalar);
  }

 private:
  ir::AxisSet ParseAxes(const Term* axis, bool is_mean) {
    const int rank = source_->type.rank();
    if (IsAbsent(axis)) return ir::AllAxes(rank);
    if (axis->form == Form::kList || axis->IsObjectOf(&PyList_Type))
      trace::Fails("the axes are a list");
    // A ufunc's reduction, which a mean is not, lets a scalar have a first and a last axis.
    if (rank == 0 && axis->is_scalar() && !is_mean) {
      ParseAxis(tracer_, axis, 1);
      return 0;
    }
    ir::AxisSet axes = 0;
    for (const Term* item : tracer_.objects.Items(axis).value_or(Terms{axis})) {
      const int parsed = ParseAxis(tracer_, item, rank);
      if (ir::Contains(axes, parsed)) trace::Fails("an axis is repeated");
      axes |= ir::AxisBit(parsed);
    }
    return axes;
  }

  Tracer& tracer_;
  Value* source_;
  ir::AxisSet axes_;
  bool keeps_axes_;
};

trace::Handler SumOrProduct(Op combine) {
  return [combine](Tracer& tracer, const Call& call) {
    const auto [a, axis, dtype, out, keepdims] =
        call.Bind(1, {"a", "axis", "dtype", "out", "keepdims"});
    Reduction reduction(tracer, call, a, axis, keepdims);
    DType wide = reduction.dtype();
    if (!IsFloat(wide)) wide = IsUnsigned(wide) ? DType::kUInt64 : DType::kInt64;
    return Deliver(tracer, reduction.Run(combine, ParseDType(tracer, dtype, wide)), out);
  };
}

// With `of_truth`, this is `any` or `all`.
trace::Handler Extremum(Op combine, bool of_truth) {
  return [combine, of_truth](Tracer& tracer, const Call& call) {
    const auto [a, axis, out, keepdims] = call.Bind(1, {"a", "axis", "out", "keepdims"});
    Reduction reduction(tracer, call, a, axis, keepdims);
    if (!of_truth) reduction.CheckedCount();
    return Deliver(tracer, reduction.Run(combine, of_truth ? DType::kBool : reduction.dtype()),
                   out);
  };
}

const Term* Mean(Tracer& tracer, const Call& call) {
  const auto [a, axis, dtype, out, keepdims] =
      call.Bind(1, {"a", "axis", "dtype", "out", "keepdims"});
  Reduction reduction(tracer, call, a, axis, keepdims);
  const DType result =
      ParseDType(tracer, dtype, IsFloat(reduction.dtype()) ? reduction.dtype() : DType::kFloat64);
  const Term* count = tracer.terms.Numpy(reduction.CheckedCount());
  Expression mean(tracer, "divide", {reduction.Run(Op::kAdd, result), count});
  Value* quotient =
      mean.Apply(Op::kDivide, {mean.Operand(0, DType::kFloat64), mean.Operand(1, DType::kFloat64)});
  return Deliver(tracer, mean.Finish(mean.Cast(quotient, result)), out);
}

}  // namespace

void AddReductions(FunctionTable& table) {
  const std::vector<std::pair<std::string, trace::Handler>> reductions = {
      {"sum", SumOrProduct(Op::kAdd)},
      {"prod", SumOrProduct(Op::kMultiply)},
      {"min", Extremum(Op::kMinimum, false)},
      {"max", Extremum(Op::kMaximum, false)},
      {"all", Extremum(Op::kMinimum, true)},
      {"any", Extremum(Op::kMaximum, true)},
      {"mean", Mean}};
  for (const auto& [name, handler] : reductions) {
    table.Add("numpy", name, handler);
    table.AddArrayMethod(name, handler);
  }
  table.Add("numpy", "amin", Extremum(Op::kMinimum, false));
  table.Add("numpy", "amax", Extremum(Op::kMaximum, false));
}

}  // namespace stillframe::numpy
