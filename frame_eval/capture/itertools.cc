// `map`, `filter`, `functools.reduce` and `itertools`. One that passes on another's items is
// inlined as a generator of the prelude's; one that has its own stock of them is real.
#include "frame_eval/capture/instructions.h"
#include "frame_eval/capture/plain_calls.h"
#include "frame_eval/numpy/numpy.h"

namespace stillframe::capture {
namespace {

const Term* Lazily(Tracer& tracer, const char* module, const char* name, Terms arguments) {
  arguments.insert(arguments.begin(), tracer.terms.Constant(FindInModule(module, name).get()));
  return tracer.terms.Compound(Form::kGenerator, std::move(arguments));
}

trace::Handler WithFunction(const char* name) {
  return [name](Tracer& tracer, const Call& call) {
    const auto [function, iterable] = call.Bind(2, {"/function", "/iterable"});
    return Lazily(tracer, "builtins", name, {function, GetIterator(tracer, iterable)});
  };
}

const Term* ISlice(Tracer& tracer, const Call& call) {
  const auto [iterable, stop] = call.Bind(2, {"/iterable", "/stop"});
  ir::Value* count = numpy::AsIndex(tracer, stop);
  if (count == nullptr) trace::UnsupportedOn("`islice` up to", stop);
  tracer.Check(tracer.builder.LessEqual(tracer.builder.Int(0), count), "a count is negative");
  return Lazily(tracer, "itertools", "islice",
                {GetIterator(tracer, iterable), tracer.terms.Python(count)});
}

// After an exit the prelude's own generator goes on, which must not show in a traceback.
void RequireSequence(Tracer& tracer, const Call& call, const Term* iterable) {
  if (!IsSequence(tracer, iterable) && iterable->form != Form::kRange &&
      (!iterable->is_array() || iterable->rank() == 0))
    trace::UnsupportedOn("`" + call.name + "` of", iterable);
}

const Term* Pairwise(Tracer& tracer, const Call& call) {
  const auto [iterable] = call.Bind(1, {"/iterable"});
  RequireSequence(tracer, call, iterable);
  return Lazily(tracer, "itertools", "pairwise", {GetIterator(tracer, iterable)});
}

const Term* Chain(Tracer& tracer, const Call& call) {
  if (!call.keywords.empty()) trace::Fails("`chain` takes no keywords");
  for (const Term* iterable : call.positional) RequireSequence(tracer, call, iterable);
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

const Term* Reduction(Tracer& tracer, const Call& call) {
  const auto [function, iterable, initial] = call.Bind(2, {"/function", "/iterable", "/initial"});
  const Terms start = initial != nullptr ? Terms{tracer.Share(initial)} : Terms{};
  return Delegate(tracer, "reduced", {function, iterable, tracer.terms.Tuple(start)});
}

}  // namespace

void AddItertools(FunctionTable& table) {
  for (const char* name : {"map", "filter"}) table.Add("builtins", name, WithFunction(name));
  table.Add("functools", "reduce", Reduction);
  table.Add("itertools", "islice", ISlice);
  table.Add("itertools", "pairwise", Pairwise);
  table.Add("itertools", "accumulate", Accumulate);
  table.Add("itertools", "chain", Chain);
  table.Add("itertools", "product", CartesianProduct);
  table.Add("itertools", "count", Counting);
  for (const char* name : {"combinations", "combinations_with_replacement", "permutations"})
    table.Add("itertools", name, Selections(name));
}

}  // namespace stillframe::capture
