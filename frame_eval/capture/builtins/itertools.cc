// `map`, `filter`, `functools.reduce` and `itertools`. One that passes on another's items is
// inlined as a generator of the prelude's; one that has its own stock of them is real.
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture {
namespace {

const Term* Lazily(Tracer& tracer, const char* module, const char* name, Terms arguments) {
  arguments.insert(arguments.begin(), tracer.terms.Constant(FindInModule(module, name).get()));
  return tracer.terms.Compound(Form::kGenerator, std::move(arguments));
}

trace::Handler WithFunction(const char* module, const char* name) {
  return [module, name](Tracer& tracer, const Call& call) {
    const auto [function, iterable] = call.Bind(2, {"/function", "/iterable"});
    return Lazily(tracer, module, name, {function, GetIterator(tracer, iterable)});
  };
}

const Term* Mapping(Tracer& tracer, const Call& call) {
  if (call.positional.size() <= 2 || !call.keywords.empty())
    return WithFunction("builtins", "map")(tracer, call);
  Terms arguments = call.positional;
  for (const Term*& iterable : arguments | std::views::drop(1))
    iterable = GetIterator(tracer, iterable);
  return Lazily(tracer, "builtins", "map", arguments);
}

const Term* BoundOfSlice(Tracer& tracer, const Term* given, const Term* if_none) {
  if (given == nullptr || given->Is(Py_None)) return if_none;
  ir::Value* bound = numpy::AsIndex(tracer, given);
  if (bound == nullptr) trace::UnsupportedOn("`islice` with", given);
  tracer.Check(tracer.builder.LessEqual(tracer.builder.Int(0), bound), "a count is negative");
  return tracer.terms.Python(bound);
}

const Term* ISlice(Tracer& tracer, const Call& call) {
  const auto [iterable, first, second] = call.Bind(2, {"/iterable", "/start", "/stop"});
  const Term* start =
      BoundOfSlice(tracer, second != nullptr ? first : nullptr, tracer.terms.Int(0));
  const Term* stop = BoundOfSlice(tracer, second != nullptr ? second : first, tracer.terms.None());
  return Lazily(tracer, "itertools", "islice", {GetIterator(tracer, iterable), start, stop});
}

trace::Handler OfIterable(const char* module, const char* name) {
  return [module, name](Tracer& tracer, const Call& call) {
    return Lazily(tracer, module, name, {GetIterator(tracer, call.Bind(1, {"/iterable"})[0])});
  };
}

const Term* Chain(Tracer& tracer, const Call& call) {
  if (!call.keywords.empty()) trace::Fails("`chain` takes no keywords");
  return Lazily(tracer, "itertools", "chain", call.positional);
}

// Its maker is a `partial`, since `initial` has to be a keyword.
const Term* Accumulate(Tracer& tracer, const Call& call) {
  const auto [iterable, function, initial] = call.Bind(1, {"iterable", "func", "*initial"});
  trace::TermFactory& terms = tracer.terms;
  const Term* maker = terms.Compound(
      Form::kPartial, {terms.Constant(FindInModule("functools", "partial").get()),
                       terms.Tuple({terms.Constant(FindInModule("itertools", "accumulate").get())}),
                       terms.Tuple({terms.Constant(Name<"initial">()),
                                    initial != nullptr ? tracer.Share(initial) : terms.None()})});
  return terms.Compound(Form::kGenerator, {maker, GetIterator(tracer, iterable),
                                           function != nullptr ? function : terms.None()});
}

const Term* NewIterator(Tracer& tracer, const Call& call, const char* name, const char* needs,
                        const Term* item) {
  tracer.PrepareForTransaction();
  const PyRef type = FindInModule("itertools", name);
  return PlainCall{type, needs, call}.Create(tracer,
                                             tracer.objects.models.Like(AsType(type.get()), item));
}

// A model of a tuple with an item from each of the pools, `repeats` times over.
const Term* TupleFrom(Tracer& tracer, const Terms& pools, const Term* repeats) {
  trace::Models& models = tracer.objects.models;
  const ir::Value* count = repeats != nullptr && repeats->is_python_scalar()
                               ? tracer.inputs.Sample(repeats->value)
                               : nullptr;
  if (count == nullptr || count->bits < 0 || count->bits > kLongestRecord)
    return models.Like(&PyTuple_Type, models.Item(pools[0]));
  Terms items;
  for (int64_t round = 0; round < count->bits; ++round) {
    for (const Term* pool : pools) items.push_back(AnyLike(tracer, models.Item(pool)));
  }
  return tracer.terms.Tuple(items);
}

trace::Handler Selections(const char* name) {
  return [name](Tracer& tracer, const Call& call) {
    const auto [pool, length] = call.Bind(1, {"/iterable", "r"});
    return NewIterator(tracer, call, name, "in", TupleFrom(tracer, {pool}, length));
  };
}

const Term* CartesianProduct(Tracer& tracer, const Call& call) {
  const auto [repeat] = Call{call.name, {}, call.keywords}.Bind(0, {"repeat"});
  if (call.positional.empty() || (repeat != nullptr && call.positional.size() > 1))
    trace::Unsupported("`product` with these arguments");
  return NewIterator(
      tracer, call, "product", repeat != nullptr ? "in" : "i",
      TupleFrom(tracer, call.positional, repeat != nullptr ? repeat : tracer.terms.Int(1)));
}

const Term* Counting(Tracer& tracer, const Call& call) {
  const auto [start, step] = call.Bind(0, {"start", "step"});
  return NewIterator(tracer, call, "count", "n", start != nullptr ? start : tracer.terms.Int(0));
}

const Term* Repeating(Tracer& tracer, const Call& call) {
  const auto [item, times] = call.Bind(1, {"/object", "times"});
  return NewIterator(tracer, call, "repeat", "an", item);
}

const Term* Reduction(Tracer& tracer, const Call& call) {
  const auto [function, iterable, initial] = call.Bind(2, {"/function", "/iterable", "/initial"});
  const Terms start = initial != nullptr ? Terms{tracer.Share(initial)} : Terms{};
  return Delegate(tracer, "reduced", {function, iterable, tracer.terms.Tuple(start)});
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
