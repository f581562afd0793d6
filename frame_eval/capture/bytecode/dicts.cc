// Dicts: virtual ones, whose keys are constants, inputs that are read on entry, and real ones.
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

// Null unless it is a string or an int that is known now.
PyRef ConstantKey(Tracer& tracer, const Term* key, bool insists = false) {
  if (TypeOf(key) == &PyLong_Type && key->is_numeric() && key->value->is_constant())
    return PyRef::Steal(PyLong_FromLongLong(key->value->bits));
  const bool is_known = key->IsObjectOf(&PyUnicode_Type) &&
                        (key->form == Form::kConstant || insists || !tracer.lessons.generalizes);
  return PyRef::Borrow(is_known ? tracer.inputs.AsConstant(key) : nullptr);
}

// The index of a key among a virtual dict's entries, or their end.
size_t FindKey(Tracer& tracer, const Terms& entries, PyObject* key) {
  size_t index = 0;
  while (index < entries.size() &&
         PyObject_RichCompareBool(ConstantKey(tracer, entries[index]).get(), key, Py_EQ) != 1)
    index += 2;
  return index;
}

// Returns false unless the key is a constant.
bool Put(Tracer& tracer, Terms& entries, const Term* key, const Term* value, bool insists = false) {
  const PyRef constant = ConstantKey(tracer, key, insists);
  if (!constant) return false;
  const size_t index = FindKey(tracer, entries, constant.get());
  if (index == entries.size())
    entries.insert(entries.end(), {tracer.terms.Constant(constant.get()), nullptr});
  entries[index + 1] = value;
  return true;
}

const Term* Get(Tracer& tracer, const Call& call) {
  const auto [dict, key, otherwise] = call.Bind(2, {"/self", "/key", "/default"});
  const Term* value = LookUpEarly(tracer, dict, key);
  if (value == nullptr) return CallPlainMethod(tracer, "get", call);
  if (value->form != Form::kEmpty) return value;
  return otherwise != nullptr ? otherwise : tracer.terms.None();
}

const Term* PopKey(Tracer& tracer, const Call& call) {
  const auto [dict, key, otherwise] = call.Bind(2, {"/self", "/key", "/default"});
  const PyRef constant = dict->form == Form::kDict ? ConstantKey(tracer, key) : PyRef();
  if (!constant) return CallPlainMethod(tracer, "pop", call);
  const size_t index = FindKey(tracer, dict->items, constant.get());
  if (index == dict->items.size()) {
    if (otherwise == nullptr) trace::Fails("a key is missing");
    return otherwise;
  }
  Terms entries = dict->items;
  const auto first = entries.begin() + static_cast<ptrdiff_t>(index);
  entries.erase(first, first + 2);
  TryToChange(tracer, dict, std::move(entries));
  return dict->items[index + 1];
}

}  // namespace

bool IsDict(const Term* term) {
  return TypeOf(term) == &PyDict_Type || TypeOf(term) == objects::DefaultDictType();
}

const Term* LookUpEarly(Tracer& tracer, const Term* dict, const Term* key) {
  const bool is_input = dict->form == Form::kInput && dict->IsObjectOf(&PyDict_Type);
  const PyRef constant = dict->form == Form::kDict || (is_input && key->input < 0)
                             ? ConstantKey(tracer, key)
                             : PyRef();
  if (!constant) return nullptr;
  if (is_input) {
    if (!tracer.inputs.Freeze(dict)) return nullptr;
    const Term* value = tracer.inputs.Read(Source::Kind::kDictItem, dict, 0, constant.get());
    return value->Is(Py_NotImplemented) ? nullptr : value;
  }
  const size_t index = FindKey(tracer, dict->items, constant.get());
  return index < dict->items.size() ? dict->items[index + 1] : tracer.terms.Empty();
}

const Term* KnownView(Tracer& tracer, const Term* dict, std::string_view kind) {
  const std::optional<Terms> entries = TypeOf(dict) == &PyDict_Type && tracer.NeedsVirtualObjects()
                                           ? tracer.inputs.Entries(dict)
                                           : std::nullopt;
  if (!entries.has_value()) return nullptr;
  Terms items;
  for (size_t i = 0; i < entries->size(); i += 2) {
    const PyRef constant = ConstantKey(tracer, (*entries)[i], /*insists=*/true);
    const Term* key = constant ? tracer.terms.Constant(constant.get()) : (*entries)[i];
    items.push_back(kind == "keys"     ? key
                    : kind == "values" ? (*entries)[i + 1]
                                       : tracer.terms.Tuple({key, (*entries)[i + 1]}));
  }
  return tracer.terms.Tuple(items);
}

const Term* GetEntry(Tracer& tracer, const Term* dict, const Term* key) {
  if (const Term* value = LookUpEarly(tracer, dict, key)) {
    if (value->form == Form::kEmpty) trace::Fails("a key is missing");
    return value;
  }
  Require(tracer, 'k', key, "a dict whose key is");
  // A `defaultdict` may add the key. That can be done twice, but not before what has come earlier.
  const bool may_add = TypeOf(dict) != &PyDict_Type;
  if (may_add) tracer.RenewCheckpoint();
  return tracer.objects.Load({Operation::Kind::kGetEntry}, {dict, key},
                             tracer.objects.models.Value(dict, trace::Models::ExampleOf(key)));
}

void SetEntry(Tracer& tracer, const Term* dict, const Term* key, const Term* value) {
  Terms entries = dict->items;
  if (dict->form == Form::kDict && Put(tracer, entries, key, value) &&
      TryToChange(tracer, dict, std::move(entries)))
    return;
  Require(tracer, 'k', key, "a dict whose key is");
  tracer.inputs.Thaw(trace::Models::ExampleOf(dict));
  tracer.objects.models.NoteItem(dict, key);
  tracer.objects.models.NoteValue(dict, value);
  tracer.objects.Change({Operation::Kind::kSetEntry}, {dict, key, value}, tracer.terms.None());
}

const Term* BuildDict(Tracer& tracer, const Terms& given) {
  Terms entries;
  Terms pairs;
  bool is_virtual = given.size() <= 2 * kMostUnrolledItems;
  for (size_t i = 0; i < given.size(); i += 2) {
    const Term* key = tracer.Settle(given[i]);
    is_virtual = is_virtual && Put(tracer, entries, key, given[i + 1]);
    Require(tracer, 'k', key, "a dict whose key is");
    pairs.push_back(tracer.terms.Tuple({key, given[i + 1]}));
  }
  if (is_virtual) return tracer.terms.Compound(Form::kDict, entries);
  return PlainCall::Of("builtins", "dict", "e", {tracer.terms.Tuple(pairs)})
      .Create(tracer, tracer.objects.models.Like(&PyDict_Type, given[0], given[1]));
}

void UpdateDict(Tracer& tracer, const Term* dict, const Term* other, bool may_overwrite) {
  const bool takes_apart =
      dict->form == Form::kDict && (!may_overwrite || other->form == Form::kDict);
  if (const std::optional<Terms> added =
          takes_apart ? tracer.inputs.Entries(other) : std::nullopt) {
    Terms entries = dict->items;
    bool is_virtual = true;
    for (size_t i = 0; i < added->size() && is_virtual; i += 2)
      is_virtual = Put(tracer, entries, (*added)[i], (*added)[i + 1], /*insists=*/true);
    if (is_virtual && !may_overwrite && entries.size() != dict->items.size() + added->size())
      trace::Fails("a key is given twice");
    if (is_virtual && TryToChange(tracer, dict, std::move(entries))) return;
  }
  if (!may_overwrite || !IsDict(other)) trace::UnsupportedOn("`**` on", other);
  tracer.objects.models.NoteItem(dict, tracer.objects.models.Item(other));
  tracer.objects.models.NoteValue(dict, tracer.objects.models.Value(other));
  CallPlainMethod(tracer, "update", {"dict.update", {dict, other}});
}

void AddDictMethods(FunctionTable& table) {
  table.AddMethod(&PyDict_Type, "get", Get);
  table.AddMethod(&PyDict_Type, "pop", PopKey);
  for (const char* name : {"keys", "values", "items"}) {
    table.AddMethod(&PyDict_Type, name, [name](Tracer& tracer, const Call& call) {
      const Term* view = KnownView(tracer, call.Bind(1, {"/self"})[0], name);
      return view != nullptr ? view : CallPlainMethod(tracer, name, call);
    });
  }
}

}  // namespace stillframe::capture
