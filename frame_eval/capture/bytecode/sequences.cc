// Captures operations on tuples, named tuples and lists.
//
// A sequence stays virtual while it is short and its length is known. An item of an input at a
// constant index is hoisted. Everything else is an operation on the real object at run time.
#include <algorithm>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/core/unrolling.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

using ir::Value;

bool IsVirtual(const AbstractValue* sequence) {
  return sequence->form == Form::kTuple || sequence->form == Form::kList;
}

Value* IndexFrom(Context& context, const AbstractValue* key) {
  Value* index = numpy::AsIndex(context, key);
  if (index == nullptr) core::BailOutOn(Reason::kIndexingTupleOrListWith, key);
  return index;
}

// Hoists up to `count` leading items of an input, without fixing its length.
std::optional<AbstractValues> FirstItems(Context& context, const AbstractValue* sequence,
                                         Py_ssize_t count) {
  if (sequence->form != Form::kInput || context.request.generalizes ||
      !context.inputs.TryToHoist(sequence))
    return std::nullopt;
  AbstractValues items;
  for (int i = 0; i < count; ++i) {
    const AbstractValue* item = context.inputs.Read(Source::Kind::kItem, sequence, i);
    if (item->form == Form::kEmpty) break;
    items.push_back(item);
  }
  return items;
}

// Slices a sequence at capture. Returns null unless the items and the bounds are known.
const AbstractValue* SliceOfItems(Context& context, const AbstractValue* sequence,
                                  const AbstractValue* slice) {
  const bool is_tuple = !IsList(sequence);
  std::array<std::optional<Py_ssize_t>, 3> bounds;
  for (int part = 0; part < 3; ++part) {
    if (IsAbsent(slice->items[part])) continue;
    Value* bound = IndexFrom(context, slice->items[part]);
    if (is_tuple && !context.request.generalizes) bound = context.inputs.Specialize(bound);
    if (bound == nullptr || !bound->is_constant()) return nullptr;
    bounds[part] = std::clamp<int64_t>(bound->bits, -INT32_MAX, INT32_MAX);
  }
  std::optional<AbstractValues> items = UnrolledItems(context, sequence);
  const bool is_head = bounds[0].value_or(0) >= 0 && bounds[1].value_or(-1) >= 0 &&
                       bounds[1].value_or(0) <= tuning::kLongestRecord && !bounds[2].has_value();
  const bool is_whole = items.has_value();
  if (!is_whole && is_head) items = FirstItems(context, sequence, bounds[1].value_or(0));
  if (!items.has_value()) return nullptr;
  const Py_ssize_t step = bounds[2].value_or(1);
  if (step == 0) core::BailOut(Reason::kSliceStepZero);
  Py_ssize_t start = bounds[0].value_or(step > 0 ? 0 : INT32_MAX);
  Py_ssize_t stop = bounds[1].value_or(step > 0 ? INT32_MAX : -INT32_MAX);
  AbstractValues taken(PySlice_AdjustIndices(std::ssize(*items), &start, &stop, step));
  if (IsTuple(sequence) && is_whole && step == 1 && taken.size() == items->size()) return sequence;
  for (Py_ssize_t i = 0; i < std::ssize(taken); ++i) taken[i] = (*items)[start + (i * step)];
  return context.values.Compound(is_tuple ? Form::kTuple : Form::kList, taken);
}

// Picks one of the items by an index that may vary. Returns null if that would fork too many paths.
const AbstractValue* ItemAt(Context& context, const AbstractValues& items, Value* index) {
  ir::Builder& builder = context.builder;
  const bool are_alike = std::ranges::all_of(items, [&](const AbstractValue* item) {
    return item->is_scalar() && item->form == items[0]->form && item->dtype() == items[0]->dtype();
  });
  if (!index->is_constant() && !are_alike && items.size() > tuning::kMostItemsToChooseFrom)
    return nullptr;
  index = numpy::NormalizeIndex(context, index, builder.Int(std::ssize(items)));
  if (index->is_constant()) return items[index->bits];
  if (items.empty()) core::BailOut(Reason::kIndexOutOfRange);
  const AbstractValue* chosen = items.back();
  for (int i = 0; i + 1 < std::ssize(items); ++i) {
    chosen = Choose(context, builder.Equal(index, builder.Int(i)), items[i], chosen);
    if (chosen == items[i] && chosen != items.back()) break;
  }
  return chosen;
}

const AbstractValue* Pop(Context& context, const Call& call) {
  const auto [list, key] = call.Bind(1, {"/self", "/index"});
  if (list->form != Form::kList || key != nullptr || list->items.empty())
    return CallPlainMethod(context, "pop", call);
  TryToChange(context, list, {list->items.begin(), list->items.end() - 1});
  return list->items.back();
}

core::Handler Adds(void (*add)(Context&, const AbstractValue*, const AbstractValue*)) {
  return [add](Context& context, const Call& call) {
    const auto [list, operand] = call.Bind(2, {"/self", "/object"});
    if (!IsList(list)) core::BailOutOn({Reason::kFunctionOfValue, call.name}, list);
    add(context, list, core::MaterializeIfIterator(context, operand));
    return context.values.None();
  };
}

}  // namespace

bool IsTuple(const AbstractValue* value) { return TypeOf(value) == &PyTuple_Type; }
bool IsList(const AbstractValue* value) { return TypeOf(value) == &PyList_Type; }

bool IsSequence(Context& context, const AbstractValue* value) {
  return IsTuple(value) || IsList(value) ||
         (HasUserClass(value) && HasTrait(context, value, Trait::kIsPlainTuple));
}

AbstractValues ItemsOf(Context& context, const AbstractValue* sequence, const std::string& use) {
  if (!IsSequence(context, sequence)) core::BailOutOn({Reason::kUnsupportedUse, use}, sequence);
  if (std::optional<AbstractValues> items = context.objects.Items(sequence))
    return *std::move(items);
  core::BailOut({Reason::kLongOrChangingSequence, use, tuning::kMostUnrolledItems});
}

const AbstractValue* RowsIfFew(Context& context, const AbstractValue* value) {
  if (!value->is_array() || value->rank() == 0) return value;
  const Value* likely = context.inputs.Sample(value->shape()[0]);
  const bool is_few = likely != nullptr && likely->bits <= tuning::kLongestShortAxis &&
                      !context.request.generalizes;
  const Value* count = is_few || context.policy.needs_virtual_objects
                           ? context.inputs.Specialize(value->shape()[0])
                           : nullptr;
  if (count == nullptr || count->bits > tuning::kMostUnrolledItems) return value;
  AbstractValues rows;
  for (int row = 0; row < count->bits; ++row)
    rows.push_back(numpy::Row(context, value, context.builder.Int(row)));
  return context.values.Tuple(rows);
}

std::optional<AbstractValues> UnrolledItems(Context& context, const AbstractValue* sequence) {
  if (IsVirtual(sequence)) return sequence->items;
  return sequence->length >= 0 || context.inputs.Unrolls(sequence) ? context.objects.Items(sequence)
                                                                   : std::nullopt;
}

const AbstractValue* GetFromSequence(Context& context, const AbstractValue* sequence,
                                     const AbstractValue* key) {
  core::TypePredictor& predictor = context.objects.predictor;
  if (key->form == Form::kSlice) {
    if (const AbstractValue* known = SliceOfItems(context, sequence, key)) return known;
    return PlainCall::Of("operator", "getitem", {Need::kAnything, Need::kBuiltIn}, {sequence, key})
        .Create(context, predictor.Like(IsList(sequence) ? &PyList_Type : &PyTuple_Type,
                                        predictor.Item(sequence)));
  }
  Value* index = IndexFrom(context, key);
  if (sequence->form == Form::kInput && index->is_constant() &&
      std::abs(index->bits) <= tuning::kMostUnrolledItems && context.inputs.TryToHoist(sequence)) {
    const AbstractValue* item =
        context.inputs.Read(Source::Kind::kItem, sequence, static_cast<int>(index->bits));
    if (item->form == Form::kEmpty) core::BailOut(Reason::kIndexOutOfRange);
    return item;
  }
  if (IsVirtual(sequence) ||
      context.inputs.Unrolls(sequence, /*only_if_unlike=*/!IsTuple(sequence))) {
    if (const AbstractValue* item = ItemAt(context, *context.inputs.Items(sequence), index))
      return item;  // NOLINT(bugprone-unchecked-optional-access)
  }
  return context.objects.Element(sequence, index,
                                 predictor.Item(sequence, index->is_constant() ? index->bits : 0));
}

void SetInList(Context& context, const AbstractValue* list, const AbstractValue* key,
               const AbstractValue* value) {
  if (key->form == Form::kSlice) {
    PlainCall::Of("operator", "setitem", {Need::kChanged, Need::kBuiltIn, Need::kContainer},
                  {list, key, core::Resolve(context, value)})
        .Perform(context);
    return;
  }
  Value* index = IndexFrom(context, key);
  if (list->form == Form::kList && index->is_constant()) {
    AbstractValues items = list->items;
    items[numpy::NormalizeIndex(context, index, context.builder.Int(std::ssize(items)))->bits] =
        value;
    if (TryToChange(context, list, std::move(items))) return;
  }
  context.inputs.AccessInPlace(list);
  context.objects.predictor.NoteItem(list, value);
  context.objects.Change({Operation::Kind::kSetElement},
                         {list, context.values.Python(index), value}, context.values.None());
}

void Append(Context& context, const AbstractValue* list, const AbstractValue* item) {
  if (context.policy.is_serialized) core::UnrollIfShort(context);
  AbstractValues items = list->items;
  items.push_back(item);
  if (TryToChange(context, list, std::move(items))) return;
  context.inputs.AccessInPlace(list);
  context.objects.predictor.NoteItem(list, item);
  context.objects.Change({Operation::Kind::kAppend}, {list, item}, context.values.None());
}

void Extend(Context& context, const AbstractValue* list, const AbstractValue* iterable) {
  if (const std::optional<AbstractValues> added =
          list->form == Form::kList ? UnrolledItems(context, iterable) : std::nullopt) {
    AbstractValues items = list->items;
    items.insert(items.end(), added->begin(), added->end());
    if (TryToChange(context, list, std::move(items))) return;
  }
  if (iterable->is_array() && iterable->rank() == 1) {
    context.objects.predictor.NoteItem(list, context.values.Numpy(context.builder.Cast(
                                                 context.builder.Int(0), iterable->dtype())));
    PlainCall::Of(&PyList_Type, "extend", {Need::kChanged, Need::kAnything}, {list, iterable})
        .Perform(context);
    return;
  }
  CallPlainMethod(context, "extend", {"list.extend", {list, iterable}});
}

void AddListMethods(FunctionTable& table) {
  table.AddMethod(&PyList_Type, "append", Adds(Append));
  table.AddMethod(&PyList_Type, "extend", Adds(Extend));
  table.AddMethod(&PyList_Type, "pop", Pop);
}

}  // namespace stillframe::capture
