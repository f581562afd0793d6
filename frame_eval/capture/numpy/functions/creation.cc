// New arrays, copies and conversions.
#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/masks.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::numpy {
namespace {

constexpr size_t kMostLeaves = 256;

enum class Fill : uint8_t { kNothing, kZeros, kOnes };

struct Blueprint {
  DType dtype;
  ir::Values shape;
  ir::Axes order;
};

Blueprint FromShape(Tracer& tracer, const Term* shape, DType dtype, const Term* order) {
  const Values extents = NewShape(tracer, shape);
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

Value* FillValue(Tracer& tracer, const Call& call, const Term* value, const Blueprint& plan) {
  const Nd contents(tracer, value);
  if (contents.term()->is_scalar()) return ConvertOperand(tracer, contents.term(), plan.dtype);
  if (contents.rank() == 0 || std::cmp_greater(contents.rank(), plan.shape.size())) Refuse(call);
  return contents.Broadcast(plan.shape).value();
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
  const Blueprint plan =
      FromShape(tracer, shape, ParseDType(tracer, dtype, Nd(tracer, value).dtype()), order);
  return Build(tracer, plan, FillValue(tracer, call, value, plan));
}

const Term* FullLike(Tracer& tracer, const Call& call) {
  const auto [model, value, dtype, order] = call.Bind(2, {"a", "fill_value", "dtype", "order"});
  const Blueprint plan = FromModel(tracer, call, model, dtype, ParseOrder(tracer, order, 'K'));
  return Build(tracer, plan, FillValue(tracer, call, value, plan));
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

const Term* AsDType(Tracer& tracer, const Call& call) {
  const auto [self, dtype, order, copy] = call.Bind(2, {"/self", "dtype", "order", "*copy"});
  const char letter = ParseOrder(tracer, order, 'K');
  Blueprint plan = FromModel(tracer, call, self, nullptr, letter);
  plan.dtype = ParseDType(tracer, dtype, DType::kFloat64);
  if (self->is_scalar()) return tracer.terms.Numpy(CastScalar(tracer, self->value, plan.dtype));
  if (copy != nullptr && tracer.StaticInt(copy, "`copy`") == 0 && plan.dtype == self->dtype()) {
    if (letter != 'K') Refuse(call);
    return self;
  }
  return Convert(tracer, plan, self);
}

struct Leaf {
  Values position;
  const Term* term;
};

// Returns the shape of what the term stands for.
Values FindLeaves(Tracer& tracer, const Term* term, Values position, std::vector<Leaf>& leaves) {
  term = AsOneValue(tracer, term);
  if (term->is_numeric()) return leaves.emplace_back(position, Unwrap(tracer, term)).term->shape();
  const std::optional<Terms> items = ShortItems(tracer, term);
  if (!items.has_value() || leaves.size() > kMostLeaves || position.size() > kLongestRecord)
    trace::UnsupportedOn("an array made of", term);
  Values shape;
  position.push_back(nullptr);
  for (int i = 0; i < std::ssize(*items); ++i) {
    position.back() = tracer.builder.Int(i);
    const Values own = FindLeaves(tracer, tracer.Settle((*items)[i]), position, leaves);
    if (i == 0) shape = own;
    if (own.size() != shape.size()) trace::Fails("nested sequences are ragged");
    for (size_t axis = 0; axis < own.size(); ++axis) RequireEqual(tracer, own[axis], shape[axis]);
  }
  shape.insert(shape.begin(), tracer.builder.Int(std::ssize(*items)));
  return shape;
}

// As `np.array`. Without `copies`, an array that will do is returned itself.
const Term* MakeArray(Tracer& tracer, const Call& call, const Term* given, const Term* dtype,
                      char order, bool copies) {
  const Term* source = AsOneValue(tracer, given);
  if (!source->is_numeric()) {
    source = ArrayOfItems(
        tracer, source,
        IsAbsent(dtype) ? std::nullopt : std::optional(ParseDType(tracer, dtype, DType::kFloat64)));
    copies = false;
  }
  const Blueprint plan = FromModel(tracer, call, source, dtype, order);
  if (copies || !source->is_array() || source->dtype() != plan.dtype)
    return Convert(tracer, plan, source);
  if (order == 'K' || IsPackedIn(Nd(tracer, source), plan.order)) return source;
  return Convert(tracer, plan, source);
}

const Term* AsArray(Tracer& tracer, const Call& call) {
  const auto [a, dtype, order] = call.Bind(1, {"a", "dtype", "order"});
  return MakeArray(tracer, call, a, dtype, ParseOrder(tracer, order, 'K'), false);
}

trace::Handler AsPackedArray(char order) {
  return [order](Tracer& tracer, const Call& call) {
    const auto [a, dtype] = call.Bind(1, {"a", "dtype"});
    return Nd(tracer, MakeArray(tracer, call, a, dtype, order, false)).AtLeast(1).term();
  };
}

const Term* Array(Tracer& tracer, const Call& call) {
  const auto [object, dtype, copy, order, ndmin] =
      call.Bind(1, {"object", "dtype", "*copy", "*order", "*ndmin"});
  if (!IsAbsent(copy) && !ParseFlag(tracer, copy)) Refuse(call);
  const Term* array = MakeArray(tracer, call, object, dtype, ParseOrder(tracer, order, 'K'),
                                copy == nullptr || !IsAbsent(copy));
  return Nd(tracer, array).AtLeast(ParseSmallInt(tracer, ndmin, 0)).term();
}

const Term* CopyTo(Tracer& tracer, const Call& call) {
  const auto [dst, src, where] = call.Bind(2, {"dst", "src", "*where"});
  const Nd source(tracer, src);
  if (!dst->is_array() || !dst->writeable || dst->rank() == 0 || source.rank() > dst->rank() ||
      source.dtype() != dst->dtype())
    Refuse(call);
  const Nd target(tracer, dst);
  const Nd mask = where != nullptr ? Nd(tracer, where) : Nd(tracer, tracer.builder.Bool(true));
  if (mask.dtype() != DType::kBool) Refuse(call);
  const Nd spread = Nd(tracer, Unwrap(tracer, source.term())).Broadcast(target.shape());
  if (where == nullptr) {
    Write(tracer, target.value(), spread.value());
  } else {
    RequireMaskApart(mask, target);
    const Nd chosen = mask.Broadcast(target.shape());
    Write(tracer, target.value(), Where(chosen, spread, target).value(), chosen.value());
  }
  return tracer.terms.None();
}

const Term* FillMethod(Tracer& tracer, const Call& call) {
  const auto [self, value] = call.Bind(2, {"/self", "/value"});
  if (!value->is_scalar() || !self->is_array()) Refuse(call);
  SetItem(tracer, self, tracer.terms.Constant(Py_Ellipsis), value);
  return tracer.terms.None();
}

const Term* Item(Tracer& tracer, const Call& call) {
  const auto [self] = call.Bind(1, {"/self"});
  RequireNumeric(call.name, self);
  ir::Builder& builder = tracer.builder;
  tracer.Check(builder.Equal(builder.Product(self->shape()), builder.Int(1)),
               "an array has not just one element");
  Value* element = self->is_scalar() ? self->value
                                     : ir::GetElement(builder, self->value,
                                                      ir::Values(self->rank(), builder.Int(0)));
  if (IsComplex(self->dtype())) return PythonComplex(tracer, element);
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
    value = AsOneValue(tracer, value);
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

const Term* ArrayOfItems(Tracer& tracer, const Term* sequence, std::optional<DType> dtype) {
  std::vector<Leaf> leaves;
  const Values shape = FindLeaves(tracer, sequence, {}, leaves);
  Nds strong;
  for (const Leaf& leaf : leaves) strong.push_back(Nd::Strong(tracer, leaf.term));
  const Nd array = Nd::Empty(tracer,
                             dtype.has_value() ? *dtype
                             : leaves.empty()  ? DType::kFloat64
                                               : CommonDType(strong),
                             shape);
  for (const auto& [position, term] : leaves) {
    if (term->is_scalar()) {
      array.Set(position, dtype.has_value() ? ConvertItem(tracer, term, *dtype)
                                            : CastScalar(tracer, term->value, array.dtype()));
      continue;
    }
    Nd part = array;
    for (Value* index : position) part = part.At(0, index);
    part.Fill(Nd(tracer, term));
  }
  return array.term();
}

void AddCreation(FunctionTable& table) {
  for (const auto& [name, fill] :
       {std::pair("empty", Fill::kNothing), {"zeros", Fill::kZeros}, {"ones", Fill::kOnes}}) {
    table.AddNumpy(name, Shaped(fill));
    table.AddNumpy(name + std::string("_like"), Like(fill));
  }
  table.AddNumpy("full", Full);
  table.AddNumpy("full_like", FullLike);
  table.AddNumpy("copy", CopyFunction);
  table.AddNumpy("asarray", AsArray);
  table.AddNumpy("array", Array);
  table.AddNumpy("asanyarray", AsArray);
  table.AddNumpy("ascontiguousarray", AsPackedArray('C'));
  table.AddNumpy("asfortranarray", AsPackedArray('F'));
  table.AddNumpy("copyto", CopyTo, FunctionTable::Effect::kOnlyWrites);
  table.AddNumpy("ndarray", [](Tracer& tracer, const Call& call) {
    if (call.positional.size() > 2) Refuse(call);
    return Shaped(Fill::kNothing)(tracer, call);
  });
  table.AddArrayMethod("copy", CopyMethod);
  table.AddArrayMethod("astype", AsDType);
  table.AddArrayMethod("fill", FillMethod, FunctionTable::Effect::kOnlyWrites);
  table.AddArrayMethod("item", Item);
  for (int number = 0; number < kDTypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    table.AddNumpy(ToString(PyRef::Steal(PyType_GetName(DescrOf(dtype)->typeobj)).get()),
                   ScalarType(dtype));
  }
}

}  // namespace stillframe::numpy
