// Captures the built-ins that collect an iterable into a container or a string, such as `list`,
// `sorted` and `str.join`. A container is passed to the built-in as it is. Any other iterable is
// first gathered into a list by an inlined loop, so it may be a generator.
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

using Finish = std::function<const AbstractValue*(Context&, const AbstractValue* container)>;

bool IsContainer(Context& context, const AbstractValue* value) {
  return TypeOf(value) != nullptr &&
         (objects::IsPlainContainer(TypeOf(value)) || IsSequence(context, value));
}

const AbstractValue* NewList(Context& context) { return context.values.Compound(Form::kList, {}); }

// Gathers the items into a new list for `finish`. It is an error if there are more than `most`.
const AbstractValue* Gather(Context& context, const AbstractValue* iterable, const Finish& finish,
                            std::optional<int> most = {}) {
  const auto take = [most](Context& context, const AbstractValue*& list,
                           const AbstractValue* item) -> const AbstractValue* {
    if (most.has_value()) {
      context.deopt.Check(context.builder.Less(Length(context, list), context.builder.Int(*most)),
                          Reason::kTooManyValuesToUnpack);
    }
    Append(context, list, item->form == Form::kUnion ? core::Resolve(context, item) : item);
    return nullptr;
  };
  return Consume(context, iterable, NewList(context), {take, finish});
}

// Gives `finish` the iterable if it is a container, and otherwise a list of its items. May call.
const AbstractValue* Collect(Context& context, const AbstractValue* iterable,
                             const Finish& finish) {
  if (iterable == nullptr) iterable = context.values.Tuple({});
  return IsContainer(context, iterable) ? finish(context, iterable)
                                        : Gather(context, iterable, finish);
}

const AbstractValue* Convert(Context& context, PyTypeObject* type, Needs needs,
                             const AbstractValue* container) {
  core::TypePredictor& predictor = context.objects.predictor;
  return PlainCall{PyRef::Borrow(AsObject(type)), needs, {type->tp_name, {container}}}.Create(
      context, predictor.Like(type, predictor.Item(container)));
}

const AbstractValue* List(Context& context, const Call& call) {
  const auto [iterable] = call.Bind(0, {"/iterable"});
  if (iterable == nullptr) return NewList(context);
  if (!IsContainer(context, iterable))
    return Gather(context, iterable, [](Context&, const AbstractValue* list) { return list; });
  const std::optional<AbstractValues> items = UnrolledItems(context, iterable);
  return items.has_value() ? context.values.Compound(Form::kList, *items)
                           : Convert(context, &PyList_Type, Need::kContainer, iterable);
}

const AbstractValue* Tuple(Context& context, const Call& call) {
  return Collect(
      context, call.Bind(0, {"/iterable"})[0],
      [](Context& context, const AbstractValue* container) {
        if (IsTuple(container)) return container;
        const bool may_be_known = IsSequence(context, container) &&
                                  (container->form != Form::kInput || !context.request.generalizes);
        const std::optional<AbstractValues> items =
            may_be_known ? context.objects.Items(container) : std::nullopt;
        return items.has_value() ? context.values.Tuple(*items)
                                 : Convert(context, &PyTuple_Type, Need::kContainer, container);
      });
}

core::Handler Set(PyTypeObject* type) {
  return [type](Context& context, const Call& call) {
    return Collect(context, call.Bind(0, {"/iterable"})[0],
                   [type](Context& context, const AbstractValue* container) {
                     return Convert(context, type, Need::kKeys, container);
                   });
  };
}

const AbstractValue* Dict(Context& context, const Call& call) {
  if (call.positional.empty()) {
    AbstractValues entries;
    for (const auto& [name, value] : call.keywords)
      entries.insert(entries.end(), {context.values.Constant(ToPython(name).get()),
                                     core::MaterializeIfIterator(context, value)});
    return BuildDict(context, entries);
  }
  return Collect(context, call.Bind(1, {"/iterable"})[0],
                 [](Context& context, const AbstractValue* container) {
                   if (container->form == Form::kDict)
                     return context.values.Compound(Form::kDict, container->items);
                   core::TypePredictor& predictor = context.objects.predictor;
                   const AbstractValue* pair = AnyLike(context, predictor.Item(container));
                   const AbstractValue* prediction =
                       IsDict(container)
                           ? predictor.Like(&PyDict_Type, pair, predictor.Value(container))
                           : predictor.Like(&PyDict_Type, predictor.Item(pair, 0),
                                            predictor.Item(pair, 1));
                   return PlainCall::Of("builtins", "dict", Need::kEntries, {container})
                       .Create(context, prediction);
                 });
}

// Materialises a list and marks it as older than any transaction, so that none may change it.
const AbstractValue* AsOlderObject(Context& context, const AbstractValue* list) {
  context.inputs.AccessInPlace(list);
  const AbstractValue* real = context.objects.Materialize(list);
  AbstractValue older = *real;
  older.created_at = 0;
  context.path.Replace(real, context.values.Make(std::move(older)));
  return context.path.Latest(real);
}

// Finishes `list.sort` with a key: it restores the hidden list, and assigns the sorted items to it.
const AbstractValue* SortInPlace(Context& context, const AbstractValue* list,
                                 const AbstractValue* sorted) {
  context.objects.Ask({Operation::Kind::kReveal}, {}, std::nullopt);
  context.deopt_points.EndTransaction();
  const AbstractValue* none = context.values.None();
  SetInList(context, list, context.values.Compound(Form::kSlice, {none, none, none}), sorted);
  return none;
}

const AbstractValue* Sorted(Context& context, const Call& call) {
  const auto [iterable, key, given_reverse] = call.Bind(1, {"/iterable", "*key", "*reverse"});
  const bool in_place = call.name == "list.sort";
  if (in_place && IsAbsent(key)) return CallPlainMethod(context, "sort", call);
  if (in_place && !IsList(iterable)) core::BailOutOn(Reason::kListSortOf, iterable);
  const AbstractValue* target = in_place ? AsOlderObject(context, iterable) : nullptr;
  const AbstractValue* reverse =
      given_reverse != nullptr ? given_reverse : context.values.Bool(false);
  if (!reverse->is_python_scalar()) core::BailOutOn(Reason::kSortedWithReverseGivenAs, reverse);
  const auto like = [](Context& context, const AbstractValue* items) {
    return context.objects.predictor.Like(&PyList_Type, context.objects.predictor.Item(items));
  };
  if (IsAbsent(key)) {
    return Collect(context, iterable,
                   [reverse, like](Context& context, const AbstractValue* items) {
                     return PlainCall{FindInModule("builtins", "sorted"),
                                      {Need::kKeys, Need::kAtom},
                                      {"sorted", {items}, {{"reverse", reverse}}}}
                         .Create(context, like(context, items));
                   });
  }
  // Keys and items go into one list in turn, since an instruction can make only one change.
  const auto take = [](Context& context, const AbstractValue*& list,
                       const AbstractValue* pair) -> const AbstractValue* {
    RequireNeed(context, Need::kKey, core::Resolve(context, pair->items[0]), "`sorted` by");
    Extend(context, list, pair);
    context.objects.predictor.NoteValue(list, pair->items[1]);
    return nullptr;
  };
  const auto finish = [reverse, target](Context& context, const AbstractValue* list) {
    core::TypePredictor& predictor = context.objects.predictor;
    const auto alternate = [&](int first) {
      return GetFromSequence(
          context, list,
          context.values.Compound(Form::kSlice, {context.values.Int(first), context.values.None(),
                                                 context.values.Int(2)}));
    };
    const AbstractValue* prediction =
        predictor.Like(&PyList_Type, list->items.empty() ? predictor.Value(list) : list->items[1]);
    const AbstractValue* sorted = PlainCall{PyRef::Borrow(objects::SortedByFunction()),
                                            {Need::kComparable, Need::kAnything},
                                            {"sorted", {alternate(0), alternate(1), reverse}}}
                                      .Create(context, prediction);
    return target != nullptr ? SortInPlace(context, target, sorted) : sorted;
  };
  const AbstractValue* items =
      !in_place ? iterable
                : context.objects.Create({Operation::Kind::kHide}, {target}, like(context, target));
  return Consume(context, items, NewList(context), {take, finish}, key);
}

const AbstractValue* JoinStrings(Context& context, const Call& call) {
  const auto [separator, iterable] = call.Bind(2, {"/self", "/iterable"});
  return Collect(context, iterable,
                 [self = separator](Context& context, const AbstractValue* items) {
                   return CallPlainMethod(context, "join", {"str.join", {self, items}});
                 });
}

const AbstractValue* DefaultDict(Context& context, const Call& call) {
  const auto [factory] = call.Bind(1, {"/factory"});
  if (factory->form != Form::kConstant || !IsClass(factory))
    core::BailOutOn(Reason::kDefaultdictOf, factory);
  core::TypePredictor& predictor = context.objects.predictor;
  const bool is_number =
      factory->Is(AsObject(&PyLong_Type)) || factory->Is(AsObject(&PyFloat_Type));
  const AbstractValue* value = !is_number ? predictor.Like(AsType(factory->object))
                               : factory->Is(AsObject(&PyLong_Type)) ? context.values.Int(0)
                                                                     : context.values.Float(0);
  return PlainCall::Of("collections", "defaultdict", Need::kAnything, {factory})
      .Create(context, predictor.Like(objects::DefaultDictType(), nullptr, value));
}

const AbstractValue* Deque(Context& context, const Call& call) {
  const auto [iterable, given_limit] = call.Bind(0, {"iterable", "maxlen"});
  const AbstractValue* limit = given_limit != nullptr ? given_limit : context.values.None();
  return Collect(context, iterable, [limit](Context& context, const AbstractValue* items) {
    core::TypePredictor& predictor = context.objects.predictor;
    return PlainCall::Of("collections", "deque", {Need::kContainer, Need::kAtom}, {items, limit})
        .Create(context, predictor.Like(objects::DequeType(), predictor.Item(items)));
  });
}

}  // namespace

bool ConvertTopToList(Context& context) {
  const AbstractValue* top = core::Resolve(context, context.path.Peek(1));
  // Gathering an endless iterator would never finish, and a generator function may be endless.
  const bool is_finite = top->is_iterator()
                             ? top->form != Form::kGenerator || IsFiniteGenerator(top)
                             : top->is_array() ||
                                   (objects::IsPlainIterator(TypeOf(top)) &&
                                    TypeOf(top)->tp_name != std::string_view("itertools.count") &&
                                    TypeOf(top)->tp_name != std::string_view("itertools.repeat")) ||
                                   (IsContainer(context, top) && !IsSequence(context, top));
  if (!is_finite) return false;
  context.path.PopAsItIs();
  const Instruction& instruction = context.path.frame().instruction();
  Gather(
      context, top, [](Context&, const AbstractValue* list) { return list; },
      instruction.opcode == cpython::Opcode::kUnpack ? std::optional(instruction.argument)
                                                     : std::nullopt);
  context.path.frame().use = ResultUse::kOperand;
  return true;
}

void AddCollectors(FunctionTable& table) {
  table.Add("builtins", "list", List);
  table.Add("builtins", "tuple", Tuple);
  table.Add("builtins", "set", Set(&PySet_Type));
  table.Add("builtins", "frozenset", Set(&PyFrozenSet_Type));
  table.Add("builtins", "dict", Dict);
  table.Add("builtins", "sorted", Sorted);
  table.AddMethod(&PyList_Type, "sort", Sorted);
  table.Add("collections", "defaultdict", DefaultDict);
  table.Add("collections", "deque", Deque);
  table.AddMethod(&PyUnicode_Type, "join", JoinStrings);
}

}  // namespace stillframe::capture
