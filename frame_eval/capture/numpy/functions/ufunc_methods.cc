// Captures the ufunc methods `reduce`, `accumulate`, `reduceat`, `outer` and `at`, and also
// `cumsum` and `cumprod`. Most of them depend on the order of the elements, and so become scalar
// loops.

#include "codegen/ir/element_loops.h"
#include "frame_eval/capture/numpy/advanced_indexing.h"
#include "frame_eval/capture/numpy/elements.h"
#include "frame_eval/capture/numpy/exact_loops.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/capture/numpy/ufuncs.h"
#include "frame_eval/capture/numpy/zeros.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

// Applies the ufunc to a running total and one element. If `method` is given, warnings name it
// rather than the ufunc.
Value* Combine(const std::string& ufunc, const Nd& total, Value* element,
               const char* method = nullptr) {
  std::vector<ir::ErrorSite>& sites = total.builder().graph().error_sites;
  const size_t first = sites.size();
  Value* result = Apply(ufunc, {total, Nd(total.context(), element)}).value();
  for (size_t i = first; i < sites.size(); ++i) {
    sites[i].is_per_element = true;
    if (method != nullptr) sites[i].sources[0].name = method;
  }
  return result;
}

// Returns the name of the binary ufunc `self`. One that has no primitives is left to NumPy, since
// calling its inner loop for each element would be no faster.
std::string NameOf(Context& context, const Call& call, const AbstractValue* self, DType dtype) {
  if (self->form != Form::kConstant || !IsCompiledUfunc(self->object) ||
      AsUfunc(self->object).nin != 2 || !HasPrimitives(self->object, dtype))
    Refuse(call);
  if (HasOtherBitsInMethods(AsUfunc(self->object).name, dtype)) RefuseIfExact(context);
  return AsUfunc(self->object).name;
}

// Returns the source, cast to the dtype in which the ufunc accumulates.
Nd Prepare(Context& context, const Call& call, const AbstractValue* self,
           const AbstractValue* array, const AbstractValue* dtype) {
  const Nd source = Nd::Strong(context, array);
  const std::string name = NameOf(context, call, self, source.dtype());
  const DType usual = name.starts_with("logical_")          ? DType::kBool
                      : name == "add" || name == "multiply" ? WideDType(source.dtype())
                                                            : source.dtype();
  const Nd cast = source.As(ParseDType(context, dtype, usual));
  if (source.rank() == 0 ||
      std::ranges::count(ResolveLoop(name, {cast.abstract_value(), cast.abstract_value()}),
                         cast.dtype()) != 3)
    Refuse(call);
  return cast;
}

// Reduces the elements along the axis, from `position` up to but not including `end`.
Value* Fold(const std::string& name, const Elements& elements, int axis, Values position,
            Value* end, const char* method) {
  const Nd& source = elements.array();
  ir::Builder& builder = source.builder();
  Value* first = elements.Get(position);
  Value* second = builder.Add(position[axis], builder.Int(1));
  const auto fold = [&](Value* start, Value* from) {
    return ir::For(builder, from, end, {start}, [&](Value* index, const Values& total) {
      Values here = position;
      here[axis] = index;
      return Values{Combine(name, Nd(source.context(), total[0]), elements.Get(here), method)};
    });
  };
  if (name != "add" || !IsInexact(source.dtype())) return fold(first, second)[0];
  // NumPy first sums all the elements but the first, pairwise if there are many, and then adds the
  // first.
  Value* count = builder.Assume(builder.Maximum(builder.Subtract(end, second), builder.Int(0)),
                                ir::kExtentRange);
  ir::ViewMap rest = {position, {{axis, builder.Int(1), count}}};
  rest.offsets[axis] = second;
  Value* zero = builder.Float(PartOf(source.dtype()), -0.0);
  if (IsComplex(source.dtype())) zero = builder.Apply(Op::kComplex, {zero, zero});
  const auto terms = [&] {
    if (!elements.are_computed()) return source.View(rest);
    const Nd segment = Nd::Empty(source.context(), source.dtype(), {count});
    ir::ForEachPosition(builder, {count}, [&](const Values& index) {
      Values here = position;
      here[axis] = builder.Add(second, index[0]);
      segment.Set(index, elements.Get(here));
    });
    return segment;
  };
  const Values sum = ir::Branch(
      builder,
      builder.LessEqual(count,
                        builder.Int(runtime::kFewTerms / (IsComplex(source.dtype()) ? 2 : 1))),
      [&] { return fold(zero, second); },
      [&] {
        Value* total = Sum(terms(), 1).value();
        // No release of NumPy passes these terms through its buffer.
        if (auto* sum = total->node->Find<ir::ReduceAttributes>();
            sum != nullptr && sum->sum_order != runtime::SumOrder::kAny)
          sum->sum_order = runtime::SumOrder::kPairwise;
        return Values{total};
      });
  return Combine(name, Nd(source.context(), first), sum[0], method);
}

const AbstractValue* ReduceMethod(Context& context, const Call& call) {
  const auto [self, array, given_axis, dtype, out, keepdims] =
      call.Bind(2, {"/self", "array", "axis", "dtype", "out", "keepdims"});
  const Nd source = Prepare(context, call, self, array, dtype);
  const std::string name = NameOf(context, call, self, source.dtype());
  if (given_axis != nullptr && TypeOf(given_axis) == &PyList_Type) Refuse(call);
  const ir::Axes axes =
      ParseAxes(context, given_axis != nullptr ? given_axis : context.values.Int(0), source.rank());
  const bool keeps_axes = ParseFlag(context, keepdims);
  static const std::map<std::string, Op> kernels = {
      {"add", Op::kAdd},         {"multiply", Op::kMultiply},   {"minimum", Op::kMinimum},
      {"maximum", Op::kMaximum}, {"logical_and", Op::kMinimum}, {"logical_or", Op::kMaximum}};
  const auto kernel = kernels.find(name);
  for (const int axis : axes) {
    if (kernel == kernels.end() || name == "minimum" || name == "maximum")
      Expect(context, context.builder.Less(context.builder.Int(0), source.extent(axis)));
  }
  if (kernel != kernels.end()) {
    const Op combine = kernel->second;
    const Nd result = combine == Op::kMinimum || combine == Op::kMaximum
                          ? Extremum(combine, source, SetOf(axes), keeps_axes)
                          : ReduceAs(combine, Nd::Strong(context, array), source.dtype(),
                                     SetOf(axes), keeps_axes);
    return WriteToOut(context, result.abstract_value(), out);
  }
  if (axes.size() != 1) Refuse(call);
  const int axis = axes[0];
  Values shape = source.shape();
  shape[axis] = context.builder.Int(1);
  const Nd folded = Nd::Empty(context, source.dtype(), shape,
                              ir::ResultOrder(source.rank(), Values{source.value()}));
  ir::ForEachPosition(context.builder, shape, [&](const Values& position) {
    folded.Set(position,
               Fold(name, Elements::Stored(source), axis, position, source.extent(axis), "reduce"));
  });
  const Nd result = keeps_axes ? folded : folded.At(axis, 0);
  return WriteToOut(
      context,
      (keeps_axes || result.rank() == 0 ? result : result.Copy(result.order())).abstract_value(),
      out);
}

const AbstractValue* AccumulateMethod(Context& context, const Call& call) {
  const auto [self, array, axis, dtype, out] =
      call.Bind(2, {"/self", "array", "axis", "dtype", "out"});
  const Nd source = Prepare(context, call, self, array, dtype);
  return WriteToOut(context,
                    Accumulate(NameOf(context, call, self, source.dtype()), source,
                               ParseAxis(context, axis, source.rank(), 0))
                        .abstract_value(),
                    out);
}

const AbstractValue* ReduceAt(Context& context, const Call& call) {
  const auto [self, array, indices, given_axis, dtype] =
      call.Bind(3, {"/self", "array", "indices", "axis", "dtype"});
  ir::Builder& builder = context.builder;
  const Nd source = Prepare(context, call, self, array, dtype);
  const std::string name = NameOf(context, call, self, source.dtype());
  const int axis = ParseAxis(context, given_axis, source.rank(), 0);
  const Nd starts(context, indices);
  if (starts.rank() != 1 || !IsSigned(starts.dtype()) || source.dtype() == DType::kFloat16)
    Refuse(call);
  context.deopt.Check(All((starts >= 0) & (starts.As(DType::kInt64) < source.extent(axis))),
                      Reason::kIndexOutOfBounds);
  Values shape = source.shape();
  shape[axis] = starts.extent(0);
  const ir::Layout others = {ir::Without(source.value()->type.layout.order, ir::AxisBit(axis))};
  const Nd result =
      Nd::Empty(context, source.dtype(), shape,
                ir::ResultOrder(source.rank(), absl::MakeConstSpan(std::array{&others})));
  const Elements elements(source);
  ir::ForEachPosition(builder, shape, [&](const Values& position) {
    const auto start = [&](Value* index) {
      return builder.Cast(starts.Get({index}), DType::kInt64);
    };
    Value* next = builder.Add(position[axis], builder.Int(1));
    Value* has_next = builder.Less(next, shape[axis]);
    Values first = position;
    first[axis] = start(position[axis]);
    result.Set(position,
               Fold(name, elements, axis, first,
                    builder.Select(has_next, start(builder.Select(has_next, next, position[axis])),
                                   source.extent(axis)),
                    "reduceat"));
  });
  return result.abstract_value();
}

// From NumPy 2.6 on, a Python number is as weak in `outer` and `at` as in a call of the ufunc.
Nd OperandOfMethod(Context& context, const AbstractValue* given) {
  return NumpyRelease() >= Release{2, 6} ? Nd(context, given) : Nd::Strong(context, given);
}

const AbstractValue* OuterOfUfunc(Context& context, const Call& call) {
  const auto [self, a, b] = Call{call.name, call.positional}.Bind(3, {"/self", "/A", "/B"});
  if (self->form != Form::kConstant || !IsCompiledUfunc(self->object) ||
      AsUfunc(self->object).nin != 2)
    Refuse(call);
  const Nd left = OperandOfMethod(context, a);
  const Nd right = OperandOfMethod(context, b);
  const bool is_weak = left.abstract_value()->is_python_scalar();
  return EntryOfUfunc(self->object)
      .handler(context,
               {call.name,
                {(is_weak ? left : left.Expand(left.rank(), right.rank())).abstract_value(),
                 right.abstract_value()},
                call.keywords});
}

// For a few ufuncs on vectors that need no cast, `at` has specialised loops. Warnings from those
// name the ufunc, and all other warnings name `at`.
bool HasIndexedLoop(const std::string& ufunc, const std::vector<DType>& loop, const Nd& target,
                    const Nd& operand) {
  const bool divides = ufunc == "divide" || ufunc == "floor_divide";
  return (divides ? !IsComplex(loop[0])
                  : ufunc == "add" || ufunc == "subtract" || ufunc == "multiply") &&
         target.rank() == 1 && operand.rank() <= 1 && target.dtype() == loop[0] &&
         target.dtype() == loop.back() && operand.dtype() == loop[1];
}

const AbstractValue* At(Context& context, const Call& call) {
  const auto [self, a, indices, b] = call.Bind(3, {"/self", "/a", "/indices", "/b"});
  if (!a->is_array() || !a->writeable || self->form != Form::kConstant ||
      !IsCompiledUfunc(self->object) || !HasPrimitives(self->object, a->dtype()) ||
      (b != nullptr) != (AsUfunc(self->object).nin == 2))
    Refuse(call);
  const std::string name = AsUfunc(self->object).name;
  const std::optional<Picks> picks = Picks::Of(context, a, indices);
  Nd operand = b != nullptr ? OperandOfMethod(context, b) : Nd(context, context.builder.Int(0));
  const std::vector<DType> loop = ResolveLoop(
      name, b != nullptr ? AbstractValues{a, operand.abstract_value()} : AbstractValues{a});
  // Nothing may fail once an element has been written.
  if (!picks.has_value() || name == "power" || !HasPrimitives(self->object, loop[0]) ||
      !CanCastSameKind(loop.back(), a->dtype()) || (IsFloat(loop.back()) && !IsInexact(a->dtype())))
    Refuse(call);
  if (HasOtherBitsInMethods(name, loop[0])) RefuseIfExact(context);
  const bool may_raise =
      IsInexact(loop[0]) || name == "floor_divide" || name == "remainder" || name == "fmod";
  if (may_raise && !context.deopt.SpeculateOnErrorPolicy()) Refuse(call);
  if (operand.abstract_value()->is_python_scalar())
    operand = Nd(context, ConvertOperand(context, operand.abstract_value(), loop[1]));
  const bool is_indexed = b != nullptr && HasIndexedLoop(name, loop, Nd(context, a), operand);
  picks->Scatter(operand, [&](Value* old, Value* given) {
    const Nd first(context, old);
    const Nd result =
        b != nullptr ? Nd(context, Combine(name, first, given, is_indexed ? name.c_str() : "at"))
                     : Apply(name, {first});
    return result.As(old->dtype()).value();
  });
  return context.values.None();
}

core::Handler Cumulative(const char* ufunc) {
  return [ufunc](Context& context, const Call& call) {
    const auto [a, axis, dtype, out] = call.Bind(1, {"a", "axis", "dtype", "out"});
    const auto [source, along] = AlongAxis(Nd::Strong(context, a), axis);
    return WriteToOut(
        context,
        Accumulate(ufunc, source.As(ParseDType(context, dtype, WideDType(source.dtype()))), along)
            .abstract_value(),
        out);
  };
}

}  // namespace

Nd Accumulate(const std::string& ufunc, const Nd& source, int axis) {
  if (HasOtherBitsInMethods(ufunc, source.dtype())) RefuseIfExact(source.context());
  ir::Builder& builder = source.builder();
  const Nd result = Nd::Empty(source.context(), source.dtype(), source.shape(),
                              ir::ResultOrder(source.rank(), Values{source.value()}));
  Values firsts = source.shape();
  firsts[axis] = builder.Minimum(firsts[axis], builder.Int(1));
  const ir::Axes order = result.order();
  const bool is_innermost =
      ir::Without(order, source.value()->type.UnitAxes() & ~ir::AxisBit(axis)).back() == axis;
  // Along the innermost axis, the total stays in a register.
  builder.Append(Op::kConsumeFuel,
                 {builder.Multiply(source.size(),
                                   builder.Int(is_innermost ? tuning::kWorkOfElementLoop : 0))});
  ir::Nest(builder, is_innermost ? firsts : source.shape(), order, {},
           [&](const Values& start, const Values&) {
             Values position = start;
             const auto step = [&](Value* index, const Values& total) {
               position[axis] = index;
               Value* next = Combine(ufunc, Nd(source.context(), total[0]), source.Get(position),
                                     "accumulate");
               result.Set(position, next);
               return Values{next};
             };
             Value* element = source.Get(start);
             result.Set(start, element);
             if (is_innermost) {
               ir::For(builder, builder.Int(1), source.extent(axis), {element}, step);
               return Values{};
             }
             ir::When(builder, builder.Less(builder.Int(0), start[axis]), [&] {
               position[axis] = builder.Subtract(start[axis], builder.Int(1));
               step(start[axis], {result.Get(position)});
             });
             return Values{};
           });
  return result;
}

void AddUfuncMethods(FunctionTable& table) {
  using enum FunctionTable::Effect;
  PyTypeObject* type = Py_TYPE(UfuncNamed("add"));
  table.AddMethod(type, "reduce", ReduceMethod, kReads);
  table.AddMethod(type, "accumulate", AccumulateMethod, kReads);
  table.AddMethod(type, "reduceat", ReduceAt, kReads);
  table.AddMethod(type, "outer", OuterOfUfunc, kReads);
  table.AddMethod(type, "at", At, kOnlyWrites);
  table.AddNumpyAndMethod("cumsum", Cumulative("add"));
  table.AddNumpyAndMethod("cumprod", Cumulative("multiply"));
}

}  // namespace stillframe::capture::numpy
