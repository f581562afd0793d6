// Tuples and lists: virtual ones, inputs that are read on entry, and real ones.
#include <algorithm>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture {
namespace {

using ir::Value;

// An index that is not constant chooses among this many by branching.
constexpr size_t kMostChoices = 8;

bool IsVirtual(const Term* sequence) {
  return sequence->form == Form::kTuple || sequence->form == Form::kList;
}

Value* IndexFrom(Tracer& tracer, const Term* key) {
  Value* index = numpy::AsIndex(tracer, key);
  if (index == nullptr) trace::UnsupportedOn("indexing a tuple or a list with", key);
  return index;
}

std::optional<Terms> FirstItems(Tracer& tracer, const Term* sequence, Py_ssize_t count) {
  if (sequence->form != Form::kInput || tracer.lessons.generalizes ||
      !tracer.inputs.Freeze(sequence))
    return std::nullopt;
  Terms items;
  for (int i = 0; i < count; ++i) {
    const Term* item = tracer.inputs.Read(Source::Kind::kItem, sequence, i);
    if (item->form == Form::kEmpty) break;
    items.push_back(item);
  }
  return items;
}

// Null unless the items and the bounds are known.
const Term* SliceOfItems(Tracer& tracer, const Term* sequence, const Term* slice) {
  const bool is_tuple = !IsList(sequence);
  std::array<std::optional<Py_ssize_t>, 3> bounds;
  for (int part = 0; part < 3; ++part) {
    if (IsAbsent(slice->items[part])) continue;
    Value* bound = IndexFrom(tracer, slice->items[part]);
    if (is_tuple && !tracer.lessons.generalizes) bound = tracer.inputs.Specialize(bound);
    if (bound == nullptr || !bound->is_constant()) return nullptr;
    bounds[part] = std::clamp<int64_t>(bound->bits, -INT32_MAX, INT32_MAX);
  }
  std::optional<Terms> items = UnrolledItems(tracer, sequence);
  const bool is_head = bounds[0].value_or(0) >= 0 && bounds[1].value_or(-1) >= 0 &&
                       bounds[1].value_or(0) <= kLongestRecord && !bounds[2].has_value();
  const bool is_whole = items.has_value();
  if (!is_whole && is_head) items = FirstItems(tracer, sequence, bounds[1].value_or(0));
  if (!items.has_value()) return nullptr;
  const Py_ssize_t step = bounds[2].value_or(1);
  if (step == 0) trace::Fails("a slice's step is zero");
  Py_ssize_t start = bounds[0].value_or(step > 0 ? 0 : INT32_MAX);
  Py_ssize_t stop = bounds[1].value_or(step > 0 ? INT32_MAX : -INT32_MAX);
  Terms taken(PySlice_AdjustIndices(std::ssize(*items), &start, &stop, step));
  if (IsTuple(sequence) && is_whole && step == 1 && taken.size() == items->size()) return sequence;
  for (Py_ssize_t i = 0; i < std::ssize(taken); ++i) taken[i] = (*items)[start + (i * step)];
  return tracer.terms.Compound(is_tuple ? Form::kTuple : Form::kList, taken);
}

// Null if there are too many to choose from.
const Term* ItemAt(Tracer& tracer, const Terms& items, Value* index) {
  ir::Builder& builder = tracer.builder;
  const bool are_alike = std::ranges::all_of(items, [&](const Term* item) {
    return item->is_scalar() && item->form == items[0]->form && item->dtype() == items[0]->dtype();
  });
  if (!index->is_constant() && !are_alike && items.size() > kMostChoices) return nullptr;
  index = numpy::NormalizeIndex(tracer, index, builder.Int(std::ssize(items)));
  if (index->is_constant()) return items[index->bits];
  if (items.empty()) trace::Fails("an index is out of range");
  const Term* chosen = items.back();
  for (int i = 0; i + 1 < std::ssize(items); ++i) {
    chosen = Choose(tracer, builder.Equal(index, builder.Int(i)), items[i], chosen);
    if (chosen == items[i] && chosen != items.back()) break;
  }
  return chosen;
}

const Term* Pop(Tracer& tracer, const Call& call) {
  const auto [list, key] = call.Bind(1, {"/self", "/index"});
  if (list->form != Form::kList || key != nullptr || list->items.empty())
    return CallPlainMethod(tracer, "pop", call);
  TryToChange(tracer, list, {list->items.begin(), list->items.end() - 1});
  return list->items.back();
}

trace::Handler Adds(void (*add)(Tracer&, const Term*, const Term*)) {
  return [add](Tracer& tracer, const Call& call) {
    const auto [list, operand] = call.Bind(2, {"/self", "/object"});
    if (!IsList(list)) trace::UnsupportedOn("`" + call.name + "` of", list);
    add(tracer, list, tracer.Share(operand));
    return tracer.terms.None();
  };
}

}  // namespace

bool IsTuple(const Term* term) { return TypeOf(term) == &PyTuple_Type; }
bool IsList(const Term* term) { return TypeOf(term) == &PyList_Type; }

bool IsSequence(Tracer& tracer, const Term* term) {
  return IsTuple(term) || IsList(term) ||
         (HasUsersClass(term) && HasTrait(tracer, term, Trait::kIsTupleAlone));
}

Terms ItemsOf(Tracer& tracer, const Term* sequence, const std::string& use) {
  if (!IsSequence(tracer, sequence)) trace::UnsupportedOn(use, sequence);
  if (std::optional<Terms> items = tracer.objects.Items(sequence)) return *std::move(items);
  trace::Unsupported(use + " a tuple or a list that changes, or has more than " +
                         std::to_string(kMostUnrolledItems) + " items",
                     "Make it an array.");
}

const Term* RowsIfFew(Tracer& tracer, const Term* term) {
  if (!term->is_array() || term->rank() == 0) return term;
  const Value* likely = tracer.inputs.Sample(term->shape()[0]);
  const bool is_few =
      likely != nullptr && likely->bits <= ir::kLongestShortAxis && !tracer.lessons.generalizes;
  const Value* count =
      is_few || tracer.NeedsVirtualObjects() ? tracer.inputs.Specialize(term->shape()[0]) : nullptr;
  if (count == nullptr || count->bits > kMostUnrolledItems) return term;
  Terms rows;
  for (int row = 0; row < count->bits; ++row)
    rows.push_back(numpy::Row(tracer, term, tracer.builder.Int(row)));
  return tracer.terms.Tuple(rows);
}

std::optional<Terms> UnrolledItems(Tracer& tracer, const Term* sequence) {
  if (IsVirtual(sequence)) return sequence->items;
  return sequence->length >= 0 || tracer.inputs.Unrolls(sequence) ? tracer.objects.Items(sequence)
                                                                  : std::nullopt;
}

const Term* GetFromSequence(Tracer& tracer, const Term* sequence, const Term* key) {
  trace::Models& models = tracer.objects.models;
  if (key->form == Form::kSlice) {
    if (const Term* known = SliceOfItems(tracer, sequence, key)) return known;
    return PlainCall::Of("operator", "getitem", "at", {sequence, key})
        .Create(tracer, models.Like(IsList(sequence) ? &PyList_Type : &PyTuple_Type,
                                    models.Item(sequence)));
  }
  Value* index = IndexFrom(tracer, key);
  if (sequence->form == Form::kInput && index->is_constant() &&
      std::abs(index->bits) <= kMostUnrolledItems && tracer.inputs.Freeze(sequence)) {
    const Term* item =
        tracer.inputs.Read(Source::Kind::kItem, sequence, static_cast<int>(index->bits));
    if (item->form == Form::kEmpty) trace::Fails("an index is out of range");
    return item;
  }
  if (IsVirtual(sequence) || tracer.inputs.Unrolls(sequence, /*is_resumed=*/!IsTuple(sequence))) {
    if (const Term* item = ItemAt(tracer, *tracer.inputs.Items(sequence), index))
      return item;  // NOLINT(bugprone-unchecked-optional-access)
  }
  return tracer.objects.Element(sequence, index,
                                models.Item(sequence, index->is_constant() ? index->bits : 0));
}

void SetInList(Tracer& tracer, const Term* list, const Term* key, const Term* value) {
  if (key->form == Form::kSlice) {
    PlainCall::Of("operator", "setitem", "mti", {list, key, tracer.Settle(value)}).Perform(tracer);
    return;
  }
  Value* index = IndexFrom(tracer, key);
  if (list->form == Form::kList && index->is_constant()) {
    Terms items = list->items;
    items[numpy::NormalizeIndex(tracer, index, tracer.builder.Int(std::ssize(items)))->bits] =
        value;
    if (TryToChange(tracer, list, std::move(items))) return;
  }
  tracer.inputs.Thaw(trace::Models::ExampleOf(list));
  tracer.objects.models.NoteItem(list, value);
  tracer.objects.Change({Operation::Kind::kSetElement}, {list, tracer.terms.Python(index), value},
                        tracer.terms.None());
}

void Append(Tracer& tracer, const Term* list, const Term* item) {
  if (tracer.lessons.exports.has_value()) tracer.UnrollIfShort();
  Terms items = list->items;
  items.push_back(item);
  if (TryToChange(tracer, list, std::move(items))) return;
  tracer.inputs.Thaw(trace::Models::ExampleOf(list));
  tracer.objects.models.NoteItem(list, item);
  tracer.objects.Change({Operation::Kind::kAppend}, {list, item}, tracer.terms.None());
}

void Extend(Tracer& tracer, const Term* list, const Term* iterable) {
  if (const std::optional<Terms> added =
          list->form == Form::kList ? UnrolledItems(tracer, iterable) : std::nullopt) {
    Terms items = list->items;
    items.insert(items.end(), added->begin(), added->end());
    if (TryToChange(tracer, list, std::move(items))) return;
  }
  if (iterable->is_array() && iterable->rank() == 1) {
    tracer.objects.models.NoteItem(
        list, tracer.terms.Numpy(tracer.builder.Cast(tracer.builder.Int(0), iterable->dtype())));
    PlainCall::Of(&PyList_Type, "extend", "ma", {list, iterable}).Perform(tracer);
    return;
  }
  CallPlainMethod(tracer, "extend", {"list.extend", {list, iterable}});
}

void AddListMethods(FunctionTable& table) {
  table.AddMethod(&PyList_Type, "append", Adds(Append));
  table.AddMethod(&PyList_Type, "extend", Adds(Extend));
  table.AddMethod(&PyList_Type, "pop", Pop);
}

}  // namespace stillframe::capture
