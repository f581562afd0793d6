// Captures `map`, `filter`, `functools.reduce` and `itertools`.
//
// An iterator that draws lazily on another, such as `islice`, is inlined as a generator of the
// prelude (see bytecode/generators.cc). One that stores or makes its own items, such as `product`
// or `count`, is a real object.
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

// Makes a virtual generator that stands for the call `module.name(*arguments)`.
const AbstractValue* Lazily(Context& context, const char* module, const char* name,
                            AbstractValues arguments) {
  arguments.insert(arguments.begin(), context.values.Constant(FindInModule(module, name).get()));
  return context.values.Compound(Form::kGenerator, std::move(arguments));
}

core::Handler WithFunction(const char* module, const char* name) {
  return [module, name](Context& context, const Call& call) {
    const auto [function, iterable] = call.Bind(2, {"/function", "/iterable"});
    return Lazily(context, module, name, {function, GetIterator(context, iterable)});
  };
}

const AbstractValue* Mapping(Context& context, const Call& call) {
  if (call.positional.size() <= 2 || !call.keywords.empty())
    return WithFunction("builtins", "map")(context, call);
  AbstractValues arguments = call.positional;
  for (const AbstractValue*& iterable : arguments | std::views::drop(1))
    iterable = GetIterator(context, iterable);
  return Lazily(context, "builtins", "map", arguments);
}

const AbstractValue* BoundOfSlice(Context& context, const AbstractValue* given,
                                  const AbstractValue* if_none) {
  if (given == nullptr || given->Is(Py_None)) return if_none;
  ir::Value* bound = numpy::AsIndex(context, given);
  if (bound == nullptr) core::BailOutOn(Reason::kIsliceBound, given);
  context.deopt.Check(context.builder.LessEqual(context.builder.Int(0), bound),
                      Reason::kCountNegative);
  return context.values.Python(bound);
}

const AbstractValue* ISlice(Context& context, const Call& call) {
  const auto [iterable, first, second] = call.Bind(2, {"/iterable", "/start", "/stop"});
  const AbstractValue* start =
      BoundOfSlice(context, second != nullptr ? first : nullptr, context.values.Int(0));
  const AbstractValue* stop =
      BoundOfSlice(context, second != nullptr ? second : first, context.values.None());
  return Lazily(context, "itertools", "islice", {GetIterator(context, iterable), start, stop});
}

core::Handler OfIterable(const char* module, const char* name) {
  return [module, name](Context& context, const Call& call) {
    return Lazily(context, module, name, {GetIterator(context, call.Bind(1, {"/iterable"})[0])});
  };
}

const AbstractValue* Chain(Context& context, const Call& call) {
  if (!call.keywords.empty()) core::BailOut(Reason::kChainTakesNoKeywords);
  return Lazily(context, "itertools", "chain", call.positional);
}

// An exit passes only positional arguments to the callable that makes the real iterator. `initial`
// is keyword-only, so that callable is a `partial`.
const AbstractValue* Accumulate(Context& context, const Call& call) {
  const auto [iterable, function, initial] = call.Bind(1, {"iterable", "func", "*initial"});
  core::AbstractValueFactory& values = context.values;
  const AbstractValue* maker = values.Compound(
      Form::kPartial,
      {values.Constant(FindInModule("functools", "partial").get()),
       values.Tuple({values.Constant(FindInModule("itertools", "accumulate").get())}),
       values.Tuple(
           {values.Constant(Name<"initial">()),
            initial != nullptr ? core::MaterializeIfIterator(context, initial) : values.None()})});
  return values.Compound(Form::kGenerator, {maker, GetIterator(context, iterable),
                                            function != nullptr ? function : values.None()});
}

const AbstractValue* NewIterator(Context& context, const Call& call, const char* name, Needs needs,
                                 const AbstractValue* item) {
  context.deopt_points.PrepareForTransaction();
  const PyRef type = FindInModule("itertools", name);
  return PlainCall{type, needs, call}.Create(
      context, context.objects.predictor.Like(AsType(type.get()), item));
}

// Predicts a tuple with an item from each of the pools, `repeats` times over.
const AbstractValue* TupleFrom(Context& context, const AbstractValues& pools,
                               const AbstractValue* repeats) {
  core::TypePredictor& predictor = context.objects.predictor;
  const ir::Value* count = repeats != nullptr && repeats->is_python_scalar()
                               ? context.inputs.Sample(repeats->ir_value)
                               : nullptr;
  if (count == nullptr || count->bits < 0 || count->bits > tuning::kLongestRecord)
    return predictor.Like(&PyTuple_Type, predictor.Item(pools[0]));
  AbstractValues items;
  for (int64_t round = 0; round < count->bits; ++round) {
    for (const AbstractValue* pool : pools) items.push_back(AnyLike(context, predictor.Item(pool)));
  }
  return context.values.Tuple(items);
}

core::Handler Selections(const char* name) {
  return [name](Context& context, const Call& call) {
    const auto [pool, length] = call.Bind(1, {"/iterable", "r"});
    return NewIterator(context, call, name, {Need::kContainer, Need::kAtom},
                       TupleFrom(context, {pool}, length));
  };
}

const AbstractValue* CartesianProduct(Context& context, const Call& call) {
  const auto [repeat] = Call{call.name, {}, call.keywords}.Bind(0, {"repeat"});
  if (call.positional.empty() || (repeat != nullptr && call.positional.size() > 1))
    core::BailOut(Reason::kProductWithArguments);
  return NewIterator(
      context, call, "product",
      repeat != nullptr ? Needs(Need::kContainer, Need::kAtom) : Need::kContainer,
      TupleFrom(context, call.positional, repeat != nullptr ? repeat : context.values.Int(1)));
}

const AbstractValue* Counting(Context& context, const Call& call) {
  const auto [start, step] = call.Bind(0, {"start", "step"});
  return NewIterator(context, call, "count", Need::kAtom,
                     start != nullptr ? start : context.values.Int(0));
}

const AbstractValue* Repeating(Context& context, const Call& call) {
  const auto [item, times] = call.Bind(1, {"/object", "times"});
  return NewIterator(context, call, "repeat", {Need::kAnything, Need::kAtom}, item);
}

const AbstractValue* Reduction(Context& context, const Call& call) {
  const auto [function, iterable, initial] = call.Bind(2, {"/function", "/iterable", "/initial"});
  const AbstractValues start = initial != nullptr
                                   ? AbstractValues{core::MaterializeIfIterator(context, initial)}
                                   : AbstractValues{};
  return Delegate(context, "reduced", {function, iterable, context.values.Tuple(start)});
}

}  // namespace

void AddItertools(FunctionTable& table) {
  table.Add("builtins", "map", Mapping);
  table.Add("builtins", "filter", WithFunction("builtins", "filter"));
  for (const char* name : {"starmap", "takewhile"})
    table.Add("itertools", name, WithFunction("itertools", name));
  table.Add("functools", "reduce", Reduction);
  table.Add("itertools", "islice", ISlice);
  table.Add("itertools", "pairwise", OfIterable("itertools", "pairwise"));
  table.Add("stillframe._jit.prelude", "from_iterable",
            OfIterable("stillframe._jit.prelude", "from_iterable"));
  table.Add("itertools", "repeat", Repeating);
  table.Add("itertools", "accumulate", Accumulate);
  table.Add("itertools", "chain", Chain);
  table.Add("itertools", "product", CartesianProduct);
  table.Add("itertools", "count", Counting);
  for (const char* name : {"combinations", "combinations_with_replacement", "permutations"})
    table.Add("itertools", name, Selections(name));
}

}  // namespace stillframe::capture
