// The built-ins that make a container, or a string, of the items of anything.
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

using Finish = std::function<const Term*(Tracer&, const Term* container)>;

bool IsContainer(Tracer& tracer, const Term* term) {
  return TypeOf(term) != nullptr &&
         (objects::IsPlainContainer(TypeOf(term)) || IsSequence(tracer, term));
}

const Term* NewList(Tracer& tracer) { return tracer.terms.Compound(Form::kList, {}); }

// With `most`, a further item is an error.
const Term* Gather(Tracer& tracer, const Term* iterable, const Finish& finish,
                   std::optional<int> most = {}) {
  const auto take = [most](Tracer& tracer, const Term*& list, const Term* item) -> const Term* {
    if (most.has_value()) {
      tracer.Check(tracer.builder.Less(Length(tracer, list), tracer.builder.Int(*most)),
                   "there are too many values to unpack");
    }
    Append(tracer, list, item->form == Form::kEither ? tracer.Settle(item) : item);
    return nullptr;
  };
  return Consume(tracer, iterable, NewList(tracer), {take, finish});
}

// Gives `finish` the iterable, or a list of its items if it is no container. May call.
const Term* Collect(Tracer& tracer, const Term* iterable, const Finish& finish) {
  if (iterable == nullptr) iterable = tracer.terms.Tuple({});
  return IsContainer(tracer, iterable) ? finish(tracer, iterable)
                                       : Gather(tracer, iterable, finish);
}

const Term* Convert(Tracer& tracer, PyTypeObject* type, const char* needs, const Term* container) {
  trace::Models& models = tracer.objects.models;
  return PlainCall{PyRef::Borrow(AsObject(type)), needs, {type->tp_name, {container}}}.Create(
      tracer, models.Like(type, models.Item(container)));
}

const Term* List(Tracer& tracer, const Call& call) {
  const auto [iterable] = call.Bind(0, {"/iterable"});
  if (iterable == nullptr) return NewList(tracer);
  if (!IsContainer(tracer, iterable))
    return Gather(tracer, iterable, [](Tracer&, const Term* list) { return list; });
  const std::optional<Terms> items = UnrolledItems(tracer, iterable);
  return items.has_value() ? tracer.terms.Compound(Form::kList, *items)
                           : Convert(tracer, &PyList_Type, "i", iterable);
}

const Term* Tuple(Tracer& tracer, const Call& call) {
  return Collect(tracer, call.Bind(0, {"/iterable"})[0], [](Tracer& tracer, const Term* container) {
    if (IsTuple(container)) return container;
    const bool may_be_known = IsSequence(tracer, container) &&
                              (container->form != Form::kInput || !tracer.lessons.generalizes);
    const std::optional<Terms> items =
        may_be_known ? tracer.objects.Items(container) : std::nullopt;
    return items.has_value() ? tracer.terms.Tuple(*items)
                             : Convert(tracer, &PyTuple_Type, "i", container);
  });
}

trace::Handler Set(PyTypeObject* type) {
  return [type](Tracer& tracer, const Call& call) {
    return Collect(tracer, call.Bind(0, {"/iterable"})[0],
                   [type](Tracer& tracer, const Term* container) {
                     return Convert(tracer, type, "k", container);
                   });
  };
}

const Term* Dict(Tracer& tracer, const Call& call) {
  if (call.positional.empty()) {
    Terms entries;
    for (const auto& [name, value] : call.keywords)
      entries.insert(entries.end(),
                     {tracer.terms.Constant(ToPython(name).get()), tracer.Share(value)});
    return BuildDict(tracer, entries);
  }
  return Collect(tracer, call.Bind(1, {"/iterable"})[0], [](Tracer& tracer, const Term* container) {
    if (container->form == Form::kDict) return tracer.terms.Compound(Form::kDict, container->items);
    trace::Models& models = tracer.objects.models;
    const Term* pair = AnyLike(tracer, models.Item(container));
    const Term* model = IsDict(container)
                            ? models.Like(&PyDict_Type, pair, models.Value(container))
                            : models.Like(&PyDict_Type, models.Item(pair, 0), models.Item(pair, 1));
    return PlainCall::Of("builtins", "dict", "e", {container}).Create(tracer, model);
  });
}

// A real list that no transaction may change.
const Term* AsOlderObject(Tracer& tracer, const Term* list) {
  tracer.inputs.Thaw(trace::Models::ExampleOf(list));
  const Term* real = tracer.objects.Realize(list);
  Term older = *real;
  older.born = 0;
  tracer.Replace(real, tracer.terms.Make(std::move(older)));
  return tracer.Latest(real);
}

const Term* SortInPlace(Tracer& tracer, const Term* list, const Term* sorted) {
  tracer.objects.Ask({Operation::Kind::kReveal}, {}, std::nullopt);
  tracer.EndTransaction();
  const Term* none = tracer.terms.None();
  SetInList(tracer, list, tracer.terms.Compound(Form::kSlice, {none, none, none}), sorted);
  return none;
}

const Term* Sorted(Tracer& tracer, const Call& call) {
  const auto [iterable, key, given_reverse] = call.Bind(1, {"/iterable", "*key", "*reverse"});
  const bool in_place = call.name == "list.sort";
  if (in_place && IsAbsent(key)) return CallPlainMethod(tracer, "sort", call);
  if (in_place && !IsList(iterable)) trace::UnsupportedOn("`list.sort` of", iterable);
  const Term* target = in_place ? AsOlderObject(tracer, iterable) : nullptr;
  const Term* reverse = given_reverse != nullptr ? given_reverse : tracer.terms.Bool(false);
  if (!reverse->is_python_scalar())
    trace::UnsupportedOn("`sorted` with `reverse=` given as", reverse);
  const auto like = [](Tracer& tracer, const Term* items) {
    return tracer.objects.models.Like(&PyList_Type, tracer.objects.models.Item(items));
  };
  if (IsAbsent(key)) {
    return Collect(tracer, iterable, [reverse, like](Tracer& tracer, const Term* items) {
      return PlainCall{
          FindInModule("builtins", "sorted"), "k", {"sorted", {items}, {{"reverse", reverse}}}}
          .Create(tracer, like(tracer, items));
    });
  }
  // One list takes each key and then its item, since an instruction can make but one change.
  const auto take = [](Tracer& tracer, const Term*& list, const Term* pair) -> const Term* {
    Require(tracer, 'k', tracer.Settle(pair->items[0]), "`sorted` by");
    Extend(tracer, list, pair);
    tracer.objects.models.NoteValue(list, pair->items[1]);
    return nullptr;
  };
  const auto finish = [reverse, target](Tracer& tracer, const Term* list) {
    trace::Models& models = tracer.objects.models;
    const auto alternate = [&](int first) {
      return GetFromSequence(
          tracer, list,
          tracer.terms.Compound(
              Form::kSlice, {tracer.terms.Int(first), tracer.terms.None(), tracer.terms.Int(2)}));
    };
    const Term* model =
        models.Like(&PyList_Type, list->items.empty() ? models.Value(list) : list->items[1]);
    const Term* sorted = PlainCall{PyRef::Borrow(objects::SortedByFunction()),
                                   "ka",
                                   {"sorted", {alternate(0), alternate(1), reverse}}}
                             .Create(tracer, model);
    return target != nullptr ? SortInPlace(tracer, target, sorted) : sorted;
  };
  const Term* items =
      !in_place ? iterable
                : tracer.objects.Create({Operation::Kind::kHide}, {target}, like(tracer, target));
  return Consume(tracer, items, NewList(tracer), {take, finish}, key);
}

const Term* JoinStrings(Tracer& tracer, const Call& call) {
  const auto [separator, iterable] = call.Bind(2, {"/self", "/iterable"});
  return Collect(tracer, iterable, [self = separator](Tracer& tracer, const Term* items) {
    return CallPlainMethod(tracer, "join", {"str.join", {self, items}});
  });
}

const Term* DefaultDict(Tracer& tracer, const Call& call) {
  const auto [factory] = call.Bind(1, {"/factory"});
  if (factory->form != Form::kConstant || !IsClass(factory))
    trace::UnsupportedOn("a `defaultdict` of", factory);
  trace::Models& models = tracer.objects.models;
  const bool is_number =
      factory->Is(AsObject(&PyLong_Type)) || factory->Is(AsObject(&PyFloat_Type));
  const Term* value = !is_number                            ? models.Like(AsType(factory->object))
                      : factory->Is(AsObject(&PyLong_Type)) ? tracer.terms.Int(0)
                                                            : tracer.terms.Float(0);
  return PlainCall::Of("collections", "defaultdict", "a", {factory})
      .Create(tracer, models.Like(objects::DefaultDictType(), nullptr, value));
}

const Term* Deque(Tracer& tracer, const Call& call) {
  const auto [iterable, given_limit] = call.Bind(0, {"iterable", "maxlen"});
  const Term* limit = given_limit != nullptr ? given_limit : tracer.terms.None();
  return Collect(tracer, iterable, [limit](Tracer& tracer, const Term* items) {
    trace::Models& models = tracer.objects.models;
    return PlainCall::Of("collections", "deque", "in", {items, limit})
        .Create(tracer, models.Like(objects::DequeType(), models.Item(items)));
  });
}

}  // namespace

bool ListFirst(Tracer& tracer) {
  const Term* top = tracer.Settle(tracer.Peek(1));
  // A function's generator may have no end.
  const bool is_finite = top->is_iterator()
                             ? top->form != Form::kGenerator || IsFinite(top)
                             : top->is_array() ||
                                   (objects::IsPlainIterator(TypeOf(top)) &&
                                    TypeOf(top)->tp_name != std::string_view("itertools.count") &&
                                    TypeOf(top)->tp_name != std::string_view("itertools.repeat")) ||
                                   (IsContainer(tracer, top) && !IsSequence(tracer, top));
  if (!is_finite) return false;
  tracer.PopAsItIs();
  const Instruction& instruction = tracer.frame().instruction();
  Gather(
      tracer, top, [](Tracer&, const Term* list) { return list; },
      instruction.opcode == cpython::Opcode::kUnpack ? std::optional(instruction.argument)
                                                     : std::nullopt);
  tracer.frame().use = ResultUse::kOperand;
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
