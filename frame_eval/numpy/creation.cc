// New arrays, copies and conversions.
#include "codegen/graph/arrays.h"
#include "frame_eval/numpy/expression.h"
#include "frame_eval/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::numpy {
namespace {

using ir::Value;

enum class Fill : uint8_t { kNothing, kZeros, kOnes };

struct Blueprint {
  DType dtype;
  ir::Values shape;
  ir::Axes order;
};

Blueprint FromShape(Tracer& tracer, const Term* shape, DType dtype, const Term* order) {
  ir::Builder& builder = tracer.builder;
  ir::Values extents = ParseExtents(tracer, shape);
  for (Value*& extent : extents) {
    tracer.Check(builder.And(builder.LessEqual(builder.Int(0), extent),
                             builder.LessEqual(extent, builder.Int(ir::kExtentRange.high))),
                 "a size is negative or too large");
    extent = builder.Assume(extent, ir::kExtentRange);
  }
  const char letter = ParseOrder(tracer, order, 'C');
  if (letter != 'C' && letter != 'F') trace::Fails("the order is neither 'C' nor 'F'");
  const int rank = static_cast<int>(extents.size());
  return {dtype, extents, letter == 'C' ? ir::COrder(rank) : ir::FortranOrder(rank)};
}

Blueprint FromModel(Tracer& tracer, const Call& call, const Term* model, const Term* dtype,
                    char order) {
  RequireNumeric(call.name, model);
  const ir::Type& type = model->value->type;
  if (order == 'A') trace::Unsupported("`" + call.name + "` with `order='A'`");
  ir::Axes axes = order == 'C' ? ir::COrder(type.rank()) : ir::FortranOrder(type.rank());
  if (order == 'K') axes = ir::LikeOrder(type.rank(), type.layout, type.UnitAxes());
  return {ParseDType(tracer, dtype, type.dtype), type.shape, axes};
}

const Term* Build(Tracer& tracer, const Blueprint& plan, Value* contents) {
  return tracer.terms.Numpy(CopyAs(tracer, contents, plan.dtype, plan.shape, plan.order));
}

const Term* Build(Tracer& tracer, const Blueprint& plan, Fill fill) {
  if (fill == Fill::kOnes)
    return Build(tracer, plan, tracer.builder.Cast(tracer.builder.Int(1), plan.dtype));
  return tracer.terms.Numpy(ir::NewArray(tracer.builder, plan.dtype, plan.shape, plan.order,
                                         fill == Fill::kZeros, tracer.FailureExit()));
}

Value* FillValue(Tracer& tracer, const Call& call, const Term* value, DType dtype) {
  if (!value->is_scalar()) trace::UnsupportedOn("`" + call.name + "` with the contents of", value);
  return ConvertOperand(tracer, value, dtype);
}

trace::Handler Shaped(Fill fill) {
  return [fill](Tracer& tracer, const Call& call) {
    const auto [shape, dtype, order] = call.Bind(1, {"shape", "dtype", "order"});
    return Build(tracer,
                 FromShape(tracer, shape, ParseDType(tracer, dtype, DType::kFloat64), order), fill);
  };
}

trace::Handler Like(Fill fill) {
  return [fill](Tracer& tracer, const Call& call) {
    const auto [model, dtype, order] =
        call.Bind(1, {fill == Fill::kNothing ? "/prototype" : "a", "dtype", "order"});
    return Build(tracer, FromModel(tracer, call, model, dtype, ParseOrder(tracer, order, 'K')),
                 fill);
  };
}

const Term* Full(Tracer& tracer, const Call& call) {
  const auto [shape, value, dtype, order] = call.Bind(2, {"shape", "fill_value", "dtype", "order"});
  RequireNumeric(call.name, value);
  const Blueprint plan = FromShape(tracer, shape, ParseDType(tracer, dtype, value->dtype()), order);
  return Build(tracer, plan, FillValue(tracer, call, value, plan.dtype));
}

const Term* FullLike(Tracer& tracer, const Call& call) {
  const auto [model, value, dtype, order] = call.Bind(2, {"a", "fill_value", "dtype", "order"});
  const Blueprint plan = FromModel(tracer, call, model, dtype, ParseOrder(tracer, order, 'K'));
  return Build(tracer, plan, FillValue(tracer, call, value, plan.dtype));
}

const Term* Convert(Tracer& tracer, const Blueprint& plan, const Term* source) {
  if (source->is_python_scalar())
    return Build(tracer, plan, ConvertItem(tracer, source, plan.dtype));
  return Build(tracer, plan, source->value);
}

const Term* CopyFunction(Tracer& tracer, const Call& call) {
  const auto [a, order] = call.Bind(1, {"a", "order"});
  return Convert(tracer, FromModel(tracer, call, a, nullptr, ParseOrder(tracer, order, 'K')), a);
}

const Term* CopyMethod(Tracer& tracer, const Call& call) {
  const auto [self, order] = call.Bind(1, {"/self", "order"});
  if (self->is_scalar()) return self;
  return Convert(tracer, FromModel(tracer, call, self, nullptr, ParseOrder(tracer, order, 'C')),
                 self);
}

const Term* AsType(Tracer& tracer, const Call& call) {
  const auto [self, dtype, order, copy] = call.Bind(2, {"/self", "dtype", "order", "*copy"});
  const char letter = ParseOrder(tracer, order, 'K');
  Blueprint plan = FromModel(tracer, call, self, nullptr, letter);
  plan.dtype = ParseDType(tracer, dtype, DType::kFloat64);
  if (self->is_scalar()) return tracer.terms.Numpy(CastScalar(tracer, self->value, plan.dtype));
  if (copy != nullptr && tracer.StaticInt(copy, "`copy`") == 0 && plan.dtype == self->dtype()) {
    if (letter != 'K') CallNumpy(call, "whether it copies depends on the strides");
    return self;
  }
  return Convert(tracer, plan, self);
}

const Term* AsArray(Tracer& tracer, const Call& call) {
  const auto [a, dtype] = call.Bind(1, {"a", "dtype"});
  const Blueprint plan = FromModel(tracer, call, a, dtype, 'K');
  return a->is_array() && a->dtype() == plan.dtype ? a : Convert(tracer, plan, a);
}

const Term* Array(Tracer& tracer, const Call& call) {
  const auto [object, dtype] = call.Bind(1, {"object", "dtype"});
  return Convert(tracer, FromModel(tracer, call, object, dtype, 'K'), object);
}

const Term* FillMethod(Tracer& tracer, const Call& call) {
  const auto [self, value] = call.Bind(2, {"/self", "/value"});
  if (!value->is_scalar()) trace::UnsupportedOn("`fill` with", value);
  SetItem(tracer, self, tracer.terms.Constant(Py_Ellipsis), value);
  return tracer.terms.None();
}

const Term* Item(Tracer& tracer, const Call& call) {
  const auto [self] = call.Bind(1, {"/self"});
  ir::Builder& builder = tracer.builder;
  tracer.Check(builder.Equal(builder.Product(self->shape()), builder.Int(1)),
               "an array has not just one element");
  Value* element = self->is_scalar() ? self->value
                                     : ir::GetElement(builder, self->value,
                                                      ir::Values(self->rank(), builder.Int(0)));
  if (IsInteger(self->dtype())) element = TruncateToInt(tracer, element);
  return tracer.terms.Python(IsFloat(self->dtype()) ? builder.Cast(element, DType::kFloat64)
                                                    : element);
}

// `np.float32(x)` and the like.
trace::Handler ScalarType(DType dtype) {
  return [dtype](Tracer& tracer, const Call& call) {
    const auto [given] = call.Bind(0, {"/value"});
    const Term* value = given != nullptr ? given : tracer.terms.Int(0);
    if (dtype == DType::kUInt64) value = AsUInt64Constant(tracer, value);
    RequireNumeric(call.name, value);
    if (value->is_python_scalar()) return tracer.terms.Numpy(ConvertItem(tracer, value, dtype));
    if (value->rank() == 0)
      return tracer.terms.Numpy(CastScalar(tracer, Unwrap(tracer, value)->value, dtype));
    if (value->dtype() == dtype) return value;
    Blueprint plan = FromModel(tracer, call, value, nullptr, 'K');
    plan.dtype = dtype;
    return Convert(tracer, plan, value);
  };
}

}  // namespace

void AddCreation(FunctionTable& table) {
  for (const auto& [name, fill] :
       {std::pair("empty", Fill::kNothing), {"zeros", Fill::kZeros}, {"ones", Fill::kOnes}}) {
    table.Add("numpy", name, Shaped(fill));
    table.Add("numpy", name + std::string("_like"), Like(fill));
  }
  table.Add("numpy", "full", Full);
  table.Add("numpy", "full_like", FullLike);
  table.Add("numpy", "copy", CopyFunction);
  table.Add("numpy", "asarray", AsArray);
  table.Add("numpy", "array", Array);
  table.AddArrayMethod("copy", CopyMethod);
  table.AddArrayMethod("astype", AsType);
  table.AddArrayMethod("fill", FillMethod);
  table.AddArrayMethod("item", Item);
  for (int number = 0; number < kDTypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    table.Add("numpy", ToString(AsObject(DescrOf(dtype))), ScalarType(dtype));
  }
}

}  // namespace stillframe::numpy
