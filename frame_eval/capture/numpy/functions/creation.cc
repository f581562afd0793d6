// Captures the functions that create, copy and convert arrays, such as `zeros`, `array` and
// `astype`, and the constructors of NumPy's scalar types.
#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/masks.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

enum class Fill : uint8_t { kNothing, kZeros, kOnes };

struct Blueprint {
  DType dtype;
  ir::Values shape;
  ir::Axes order;
};

Blueprint FromShape(Context& context, const AbstractValue* shape, DType dtype,
                    const AbstractValue* order) {
  const Values extents = NewShape(context, shape);
  const char letter = ParseOrder(context, order, 'C');
  if (letter != 'C' && letter != 'F') core::BailOut(Reason::kOrderNeitherCNorF);
  const int rank = static_cast<int>(extents.size());
  return {dtype, extents, letter == 'C' ? ir::COrder(rank) : ir::FortranOrder(rank)};
}

Blueprint FromPrototype(Context& context, const Call& call, const AbstractValue* prototype,
                        const AbstractValue* dtype, char order) {
  RequireNumeric(call.name, prototype);
  const ir::Type& type = prototype->ir_value->type;
  if (order == 'A') core::BailOut({Reason::kOrderA, call.name});
  ir::Axes axes = order == 'C' ? ir::COrder(type.rank()) : ir::FortranOrder(type.rank());
  if (order == 'K') axes = ir::LikeOrder(type.rank(), type.layout, type.UnitAxes());
  return {ParseDType(context, dtype, type.dtype), type.shape, axes};
}

const AbstractValue* Build(Context& context, const Blueprint& plan, Value* contents) {
  return context.values.Numpy(CopyAs(context, contents, plan.dtype, plan.shape, plan.order));
}

const AbstractValue* Build(Context& context, const Blueprint& plan, Fill fill) {
  if (fill == Fill::kOnes)
    return Build(context, plan, context.builder.Cast(context.builder.Int(1), plan.dtype));
  return context.values.Numpy(ir::NewArray(context.builder, plan.dtype, plan.shape, plan.order,
                                           fill == Fill::kZeros, context.deopt.FailureExit()));
}

Value* FillValue(Context& context, const Call& call, const AbstractValue* value,
                 const Blueprint& plan) {
  const Nd contents(context, value);
  if (contents.abstract_value()->is_scalar())
    return ConvertOperand(context, contents.abstract_value(), plan.dtype);
  if (contents.rank() == 0 || std::cmp_greater(contents.rank(), plan.shape.size())) Refuse(call);
  return contents.Broadcast(plan.shape).value();
}

core::Handler Shaped(Fill fill) {
  return [fill](Context& context, const Call& call) {
    const auto [shape, dtype, order] = call.Bind(1, {"shape", "dtype", "order"});
    return Build(context,
                 FromShape(context, shape, ParseDType(context, dtype, DType::kFloat64), order),
                 fill);
  };
}

core::Handler Like(Fill fill) {
  return [fill](Context& context, const Call& call) {
    const auto [prototype, dtype, order] =
        call.Bind(1, {fill == Fill::kNothing ? "/prototype" : "a", "dtype", "order"});
    return Build(context,
                 FromPrototype(context, call, prototype, dtype, ParseOrder(context, order, 'K')),
                 fill);
  };
}

const AbstractValue* Full(Context& context, const Call& call) {
  const auto [shape, value, dtype, order] = call.Bind(2, {"shape", "fill_value", "dtype", "order"});
  const Blueprint plan =
      FromShape(context, shape, ParseDType(context, dtype, Nd(context, value).dtype()), order);
  return Build(context, plan, FillValue(context, call, value, plan));
}

const AbstractValue* FullLike(Context& context, const Call& call) {
  const auto [prototype, value, dtype, order] = call.Bind(2, {"a", "fill_value", "dtype", "order"});
  const Blueprint plan =
      FromPrototype(context, call, prototype, dtype, ParseOrder(context, order, 'K'));
  return Build(context, plan, FillValue(context, call, value, plan));
}

const AbstractValue* Convert(Context& context, const Blueprint& plan, const AbstractValue* source) {
  if (source->is_python_scalar())
    return Build(context, plan, ConvertItem(context, source, plan.dtype));
  return Build(context, plan, source->ir_value);
}

const AbstractValue* CopyFunction(Context& context, const Call& call) {
  const auto [a, order] = call.Bind(1, {"a", "order"});
  return Convert(context, FromPrototype(context, call, a, nullptr, ParseOrder(context, order, 'K')),
                 a);
}

const AbstractValue* CopyMethod(Context& context, const Call& call) {
  const auto [self, order] = call.Bind(1, {"/self", "order"});
  if (self->is_scalar()) return self;
  return Convert(
      context, FromPrototype(context, call, self, nullptr, ParseOrder(context, order, 'C')), self);
}

const AbstractValue* AsDType(Context& context, const Call& call) {
  const auto [self, dtype, order, copy] = call.Bind(2, {"/self", "dtype", "order", "*copy"});
  const char letter = ParseOrder(context, order, 'K');
  Blueprint plan = FromPrototype(context, call, self, nullptr, letter);
  plan.dtype = ParseDType(context, dtype, DType::kFloat64);
  if (self->is_scalar())
    return context.values.Numpy(CastScalar(context, self->ir_value, plan.dtype));
  if (copy != nullptr && core::StaticInt(context, copy, "`copy`") == 0 &&
      plan.dtype == self->dtype()) {
    if (letter != 'K') Refuse(call);
    return self;
  }
  return Convert(context, plan, self);
}

struct Leaf {
  Values position;
  const AbstractValue* element;
};

// Collects the scalars and arrays in nested sequences, with their positions. Returns the shape that
// `value` has as an array.
Values FindLeaves(Context& context, const AbstractValue* value, Values position,
                  std::vector<Leaf>& leaves) {
  value = PackComplex(context, value);
  if (value->is_numeric())
    return leaves.emplace_back(position, Unwrap(context, value)).element->shape();
  const std::optional<AbstractValues> items = ShortItems(context, value);
  if (!items.has_value() || leaves.size() > tuning::kMostItemsInArrayDisplay ||
      position.size() > tuning::kLongestRecord)
    core::BailOutOn(Reason::kArrayMadeOf, value);
  Values shape;
  position.push_back(nullptr);
  for (int i = 0; i < std::ssize(*items); ++i) {
    position.back() = context.builder.Int(i);
    const Values own = FindLeaves(context, core::Resolve(context, (*items)[i]), position, leaves);
    if (i == 0) shape = own;
    if (own.size() != shape.size()) core::BailOut(Reason::kNestedSequencesRagged);
    for (size_t axis = 0; axis < own.size(); ++axis) RequireEqual(context, own[axis], shape[axis]);
  }
  shape.insert(shape.begin(), context.builder.Int(std::ssize(*items)));
  return shape;
}

// Does what `np.array` does. Unless `copies` is set, an array that already has the right dtype and
// order is returned itself.
const AbstractValue* MakeArray(Context& context, const Call& call, const AbstractValue* given,
                               const AbstractValue* dtype, char order, bool copies) {
  const AbstractValue* source = PackComplex(context, given);
  if (!source->is_numeric()) {
    source =
        ArrayOfItems(context, source,
                     IsAbsent(dtype) ? std::nullopt
                                     : std::optional(ParseDType(context, dtype, DType::kFloat64)));
    copies = false;
  }
  const Blueprint plan = FromPrototype(context, call, source, dtype, order);
  if (copies || !source->is_array() || source->dtype() != plan.dtype)
    return Convert(context, plan, source);
  if (order == 'K' || IsContiguousIn(Nd(context, source), plan.order)) return source;
  return Convert(context, plan, source);
}

const AbstractValue* AsArray(Context& context, const Call& call) {
  const auto [a, dtype, order] = call.Bind(1, {"a", "dtype", "order"});
  return MakeArray(context, call, a, dtype, ParseOrder(context, order, 'K'), false);
}

core::Handler AsPackedArray(char order) {
  return [order](Context& context, const Call& call) {
    const auto [a, dtype] = call.Bind(1, {"a", "dtype"});
    return Nd(context, MakeArray(context, call, a, dtype, order, false))
        .AtLeast(1)
        .abstract_value();
  };
}

const AbstractValue* Array(Context& context, const Call& call) {
  const auto [object, dtype, copy, order, ndmin] =
      call.Bind(1, {"object", "dtype", "*copy", "*order", "*ndmin"});
  if (!IsAbsent(copy) && !ParseFlag(context, copy)) Refuse(call);
  const AbstractValue* array =
      MakeArray(context, call, object, dtype, ParseOrder(context, order, 'K'),
                copy == nullptr || !IsAbsent(copy));
  return Nd(context, array).AtLeast(ParseSmallInt(context, ndmin, 0)).abstract_value();
}

const AbstractValue* CopyTo(Context& context, const Call& call) {
  const auto [dst, src, where] = call.Bind(2, {"dst", "src", "*where"});
  const Nd source(context, src);
  if (!dst->is_array() || !dst->writeable || dst->rank() == 0 || source.rank() > dst->rank() ||
      source.dtype() != dst->dtype())
    Refuse(call);
  const Nd target(context, dst);
  const Nd mask = where != nullptr ? Nd(context, where) : Nd(context, context.builder.Bool(true));
  if (mask.dtype() != DType::kBool) Refuse(call);
  const Nd spread = Nd(context, Unwrap(context, source.abstract_value())).Broadcast(target.shape());
  if (where == nullptr) {
    Write(context, target.value(), spread.value());
  } else {
    RequireMaskApart(mask, target);
    const Nd chosen = mask.Broadcast(target.shape());
    Write(context, target.value(), Where(chosen, spread, target).value(), chosen.value());
  }
  return context.values.None();
}

const AbstractValue* FillMethod(Context& context, const Call& call) {
  const auto [self, value] = call.Bind(2, {"/self", "/value"});
  if (!value->is_scalar() || !self->is_array()) Refuse(call);
  SetItem(context, self, context.values.Constant(Py_Ellipsis), value);
  return context.values.None();
}

const AbstractValue* Item(Context& context, const Call& call) {
  const auto [self] = call.Bind(1, {"/self"});
  RequireNumeric(call.name, self);
  ir::Builder& builder = context.builder;
  context.deopt.Check(builder.Equal(builder.Product(self->shape()), builder.Int(1)),
                      Reason::kArrayHasNotJustOneElement);
  Value* element = self->is_scalar() ? self->ir_value
                                     : ir::GetElement(builder, self->ir_value,
                                                      ir::Values(self->rank(), builder.Int(0)));
  if (IsComplex(self->dtype())) return PythonComplex(context, element);
  if (IsInteger(self->dtype())) element = TruncateToInt(context, element);
  return context.values.Python(IsFloat(self->dtype()) ? builder.Cast(element, DType::kFloat64)
                                                      : element);
}

// Returns the handler for a scalar constructor such as `np.float32(x)`.
core::Handler ScalarType(DType dtype) {
  return [dtype](Context& context, const Call& call) {
    const auto [given] = call.Bind(0, {"/value"});
    const AbstractValue* value = given != nullptr ? given : context.values.Int(0);
    if (dtype == DType::kUInt64) value = AsUInt64Constant(context, value);
    value = PackComplex(context, value);
    RequireNumeric(call.name, value);
    if (value->is_python_scalar()) return context.values.Numpy(ConvertItem(context, value, dtype));
    if (value->rank() == 0)
      return context.values.Numpy(CastScalar(context, Unwrap(context, value)->ir_value, dtype));
    if (value->dtype() == dtype) return value;
    Blueprint plan = FromPrototype(context, call, value, nullptr, 'K');
    plan.dtype = dtype;
    return Convert(context, plan, value);
  };
}

}  // namespace

const AbstractValue* ArrayOfItems(Context& context, const AbstractValue* sequence,
                                  std::optional<DType> dtype) {
  std::vector<Leaf> leaves;
  const Values shape = FindLeaves(context, sequence, {}, leaves);
  Nds strong;
  for (const Leaf& leaf : leaves) strong.push_back(Nd::Strong(context, leaf.element));
  const Nd array = Nd::Empty(context,
                             dtype.has_value() ? *dtype
                             : leaves.empty()  ? DType::kFloat64
                                               : CommonDType(strong),
                             shape);
  for (const auto& [position, element] : leaves) {
    if (element->is_scalar()) {
      array.Set(position, dtype.has_value()
                              ? ConvertItem(context, element, *dtype)
                              : CastScalar(context, element->ir_value, array.dtype()));
      continue;
    }
    Nd part = array;
    for (Value* index : position) part = part.At(0, index);
    part.Fill(Nd(context, element));
  }
  return array.abstract_value();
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
  table.AddNumpy("ndarray", [](Context& context, const Call& call) {
    if (call.positional.size() > 2) Refuse(call);
    return Shaped(Fill::kNothing)(context, call);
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

}  // namespace stillframe::capture::numpy
