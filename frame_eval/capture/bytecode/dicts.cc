// Captures operations on dicts.
//
// A dict stays virtual while it is short and all its keys are constants. An entry of an input with
// a constant key is hoisted. Everything else is an operation on the real dict at run time.
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/objects/operations/plain.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

// Returns the key if it is a string or an int that is known at capture, and otherwise null. With
// `force_constant`, a string input is guarded as a constant even in a region that generalises.
PyRef ConstantKey(Context& context, const AbstractValue* key, bool force_constant = false) {
  if (TypeOf(key) == &PyLong_Type && key->is_numeric() && key->ir_value->is_constant())
    return PyRef::Steal(PyLong_FromLongLong(key->ir_value->bits));
  const bool is_known =
      key->IsObjectOf(&PyUnicode_Type) &&
      (key->form == Form::kConstant || force_constant || !context.request.generalizes);
  return PyRef::Borrow(is_known ? context.inputs.AsConstant(key) : nullptr);
}

// The index of a key among a virtual dict's entries, or the end if the key is missing.
size_t FindKey(Context& context, const AbstractValues& entries, PyObject* key) {
  size_t index = 0;
  while (index < entries.size() &&
         PyObject_RichCompareBool(ConstantKey(context, entries[index]).get(), key, Py_EQ) != 1)
    index += 2;
  return index;
}

// Sets a key among a virtual dict's entries. Returns false unless the key is a constant.
bool Put(Context& context, AbstractValues& entries, const AbstractValue* key,
         const AbstractValue* value, bool force_constant = false) {
  const PyRef constant = ConstantKey(context, key, force_constant);
  if (!constant) return false;
  const size_t index = FindKey(context, entries, constant.get());
  if (index == entries.size())
    entries.insert(entries.end(), {context.values.Constant(constant.get()), nullptr});
  entries[index + 1] = value;
  return true;
}

const AbstractValue* Get(Context& context, const Call& call) {
  const auto [dict, key, otherwise] = call.Bind(2, {"/self", "/key", "/default"});
  const AbstractValue* value = LookUpAtCapture(context, dict, key);
  if (value == nullptr) return CallPlainMethod(context, "get", call);
  if (value->form != Form::kEmpty) return value;
  return otherwise != nullptr ? otherwise : context.values.None();
}

const AbstractValue* PopKey(Context& context, const Call& call) {
  const auto [dict, key, otherwise] = call.Bind(2, {"/self", "/key", "/default"});
  const PyRef constant = dict->form == Form::kDict ? ConstantKey(context, key) : PyRef();
  if (!constant) return CallPlainMethod(context, "pop", call);
  const size_t index = FindKey(context, dict->items, constant.get());
  if (index == dict->items.size()) {
    if (otherwise == nullptr) core::BailOut(Reason::kKeyMissing);
    return otherwise;
  }
  AbstractValues entries = dict->items;
  const auto first = entries.begin() + static_cast<ptrdiff_t>(index);
  entries.erase(first, first + 2);
  TryToChange(context, dict, std::move(entries));
  return dict->items[index + 1];
}

}  // namespace

bool IsDict(const AbstractValue* value) {
  return TypeOf(value) == &PyDict_Type || TypeOf(value) == objects::DefaultDictType();
}

const AbstractValue* LookUpAtCapture(Context& context, const AbstractValue* dict,
                                     const AbstractValue* key) {
  const bool is_input = dict->form == Form::kInput && dict->IsObjectOf(&PyDict_Type);
  const PyRef constant = dict->form == Form::kDict || (is_input && key->input < 0)
                             ? ConstantKey(context, key)
                             : PyRef();
  if (!constant) return nullptr;
  if (is_input) {
    if (!context.inputs.TryToHoist(dict)) return nullptr;
    const AbstractValue* value =
        context.inputs.Read(Source::Kind::kDictItem, dict, 0, constant.get());
    return value->Is(Py_NotImplemented) ? nullptr : value;
  }
  const size_t index = FindKey(context, dict->items, constant.get());
  return index < dict->items.size() ? dict->items[index + 1] : context.values.Empty();
}

const AbstractValue* KnownView(Context& context, const AbstractValue* dict, std::string_view kind) {
  const std::optional<AbstractValues> entries =
      TypeOf(dict) == &PyDict_Type && context.policy.needs_virtual_objects
          ? context.inputs.Entries(dict)
          : std::nullopt;
  if (!entries.has_value()) return nullptr;
  AbstractValues items;
  for (size_t i = 0; i < entries->size(); i += 2) {
    const PyRef constant = ConstantKey(context, (*entries)[i], /*force_constant=*/true);
    const AbstractValue* key = constant ? context.values.Constant(constant.get()) : (*entries)[i];
    items.push_back(kind == "keys"     ? key
                    : kind == "values" ? (*entries)[i + 1]
                                       : context.values.Tuple({key, (*entries)[i + 1]}));
  }
  return context.values.Tuple(items);
}

const AbstractValue* GetEntry(Context& context, const AbstractValue* dict,
                              const AbstractValue* key) {
  if (const AbstractValue* value = LookUpAtCapture(context, dict, key)) {
    if (value->form == Form::kEmpty) core::BailOut(Reason::kKeyMissing);
    return value;
  }
  RequireNeed(context, Need::kKey, key, "a dict whose key is");
  // A `defaultdict` may add the key. Repeating that is harmless, but earlier work must not be
  // repeated with the key present, so the deoptimisation point moves here.
  const bool may_add = TypeOf(dict) != &PyDict_Type;
  if (may_add) context.deopt_points.Renew();
  return context.objects.Load(
      {Operation::Kind::kGetEntry}, {dict, key},
      context.objects.predictor.Value(dict, core::TypePredictor::ExampleOf(key)));
}

void SetEntry(Context& context, const AbstractValue* dict, const AbstractValue* key,
              const AbstractValue* value) {
  AbstractValues entries = dict->items;
  if (dict->form == Form::kDict && Put(context, entries, key, value) &&
      TryToChange(context, dict, std::move(entries)))
    return;
  RequireNeed(context, Need::kKey, key, "a dict whose key is");
  context.inputs.AccessInPlace(dict);
  context.objects.predictor.NoteItem(dict, key);
  context.objects.predictor.NoteValue(dict, value);
  context.objects.Change({Operation::Kind::kSetEntry}, {dict, key, value}, context.values.None());
}

const AbstractValue* BuildDict(Context& context, const AbstractValues& given) {
  AbstractValues entries;
  AbstractValues pairs;
  bool is_virtual = given.size() <= 2 * tuning::kMostUnrolledItems;
  for (size_t i = 0; i < given.size(); i += 2) {
    const AbstractValue* key = core::Resolve(context, given[i]);
    is_virtual = is_virtual && Put(context, entries, key, given[i + 1]);
    RequireNeed(context, Need::kKey, key, "a dict whose key is");
    pairs.push_back(context.values.Tuple({key, given[i + 1]}));
  }
  if (is_virtual) return context.values.Compound(Form::kDict, entries);
  return PlainCall::Of("builtins", "dict", Need::kEntries, {context.values.Tuple(pairs)})
      .Create(context, context.objects.predictor.Like(&PyDict_Type, given[0], given[1]));
}

void UpdateDict(Context& context, const AbstractValue* dict, const AbstractValue* other,
                bool may_overwrite) {
  const bool takes_apart =
      dict->form == Form::kDict && (!may_overwrite || other->form == Form::kDict);
  if (const std::optional<AbstractValues> added =
          takes_apart ? context.inputs.Entries(other) : std::nullopt) {
    AbstractValues entries = dict->items;
    bool is_virtual = true;
    for (size_t i = 0; i < added->size() && is_virtual; i += 2)
      is_virtual = Put(context, entries, (*added)[i], (*added)[i + 1], /*force_constant=*/true);
    if (is_virtual && !may_overwrite && entries.size() != dict->items.size() + added->size())
      core::BailOut(Reason::kKeyGivenTwice);
    if (is_virtual && TryToChange(context, dict, std::move(entries))) return;
  }
  if (!may_overwrite || !IsDict(other)) core::BailOutOn(Reason::kDoubleStarArgument, other);
  context.objects.predictor.NoteItem(dict, context.objects.predictor.Item(other));
  context.objects.predictor.NoteValue(dict, context.objects.predictor.Value(other));
  CallPlainMethod(context, "update", {"dict.update", {dict, other}});
}

void AddDictMethods(FunctionTable& table) {
  table.AddMethod(&PyDict_Type, "get", Get);
  table.AddMethod(&PyDict_Type, "pop", PopKey);
  for (const char* name : {"keys", "values", "items"}) {
    table.AddMethod(&PyDict_Type, name, [name](Context& context, const Call& call) {
      const AbstractValue* view = KnownView(context, call.Bind(1, {"/self"})[0], name);
      return view != nullptr ? view : CallPlainMethod(context, name, call);
    });
  }
}

}  // namespace stillframe::capture
