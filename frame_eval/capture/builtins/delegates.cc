// Captures built-ins and library functions that may call the user's code, such as `sum` of
// instances, `itemgetter` and `dataclasses.replace`.
//
// Each is delegated to a generator of the prelude that yields the result. That runs in a
// transaction, so any exit goes back to before the call, and no frame of the prelude is ever seen.
#include <algorithm>

#include "absl/strings/str_split.h"
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

std::pair<const CodeProfile*, int> PlaceOf(const core::Frame& frame) {
  return {frame.profile, frame.position};
}

bool IsLibraryFunction(Context& context, const AbstractValue* function, const std::string& name) {
  if (!function->IsObjectOf(&PyFunction_Type)) return false;
  auto* code =
      reinterpret_cast<PyCodeObject*>(context.inputs.Read(Source::Kind::kCode, function)->object);
  return code != nullptr && context.find_profile(code).is_library &&
         ToString(code->co_qualname) == name;
}

const AbstractValue* ReplaceInDataclass(Context& context, const Call& call) {
  const AbstractValue* object = call.positional.size() == 1 ? call.positional[0] : nullptr;
  const std::optional<AbstractValues> fields =
      object != nullptr && HasUserClass(object) && !IsClass(object)
          ? context.inputs.Entries(LookUpInClass(context, object, Name<"__dataclass_fields__">()))
          : std::nullopt;
  if (!fields.has_value()) core::BailOut(Reason::kDataclassesReplaceWithArguments);
  AbstractValues entries;
  for (const auto& [name, value] : call.keywords)
    entries.insert(entries.end(), {context.values.Constant(ToPython(name).get()),
                                   core::MaterializeIfIterator(context, value)});
  for (size_t i = 0; i < fields->size(); i += 2) {
    const AbstractValue* field = (*fields)[i + 1];
    const AbstractValue* role = LoadAttribute(
        context, LoadAttribute(context, field, Name<"_field_type">()), Name<"name">());
    const bool is_passed =
        core::StaticInt(context, LoadAttribute(context, field, Name<"init">()), "`init`") != 0;
    if (!is_passed || ToString(context.inputs.AsConstant(role)) != "_FIELD")
      core::BailOut(Reason::kDataclassWithSpecialFields);
    const AbstractValue* name = context.values.Constant(context.inputs.AsConstant((*fields)[i]));
    if (std::ranges::count(call.keywords, ToString(name->object),
                           [](const auto& keyword) { return keyword.first; }) != 0)
      continue;
    const AbstractValue* value = LoadAttribute(context, object, name->object);
    if (value == nullptr) core::BailOut(Reason::kDataclassesReplaceOfProperty);
    entries.insert(entries.end(), {name, value});
  }
  return Delegate(
      context, "made",
      {LoadAttribute(context, object, Name<"__class__">()), BuildDict(context, entries)});
}

core::Handler Getter(const char* name) {
  return [name](Context& context, const Call& call) {
    const bool takes_names = std::string_view(name) == "attrgetter";
    const auto is_valid = [&](const AbstractValue* key) {
      return TypeOf(key) == &PyUnicode_Type || (!takes_names && key->is_scalar());
    };
    if (call.positional.empty() || !call.keywords.empty() ||
        !std::ranges::all_of(call.positional, is_valid))
      core::BailOut({Reason::kUnusualArguments, call.name});
    return context.values.Compound(
        Form::kPartial, {context.values.Constant(FindInModule("operator", name).get()),
                         context.values.Tuple(call.positional), context.values.Tuple({})});
  };
}

}  // namespace

const AbstractValue* Delegate(Context& context, const char* name, AbstractValues arguments) {
  arguments.insert(arguments.begin(), FromPrelude(context, name));
  return Consume(
      context, context.values.Compound(Form::kGenerator, std::move(arguments)),
      context.values.Empty(),
      {[](Context&, const AbstractValue*&, const AbstractValue* result) { return result; },
       [](Context&, const AbstractValue*) -> const AbstractValue* {
         core::BailOut(Reason::kBuiltInRaises);
       }});
}

bool MustDelegate(Context& context) {
  return context.hints.delegated.contains(PlaceOf(context.path.frame()));
}

void DelegateIfInstance(Context& context, const AbstractValue* item, PyObject* method) {
  if (!HasUserClass(item) || !IsPythonFunction(LookUpInClass(context, item, method))) return;
  const std::vector<core::Frame>& frames = context.path.state().frame_state.frames;
  const bool is_consuming = context.path.frame().instruction().opcode == cpython::Opcode::kYield;
  if (context.hints.delegated.insert(PlaceOf(frames.end()[is_consuming ? -2 : -1])).second)
    throw core::Restart{};
}

const AbstractValue* InvokeGetter(Context& context, const AbstractValue* getter, const Call& call) {
  const bool is_real = getter->form != Form::kPartial;
  const AbstractValue* keys =
      is_real ? context.inputs.Read(Source::Kind::kArgumentsOfGetter, getter) : getter->items[1];
  const PyObject* type = is_real ? AsObject(TypeOf(getter)) : getter->items[0]->object;
  const auto [object] = call.Bind(1, {"/object"});
  AbstractValues items = ItemsOf(context, keys, "a getter of");
  if (type == FindInModule("operator", "itemgetter").get())
    return Delegate(context, "items_of", {object, context.values.Tuple(items)});
  for (const AbstractValue*& path : items) {
    PyObject* dotted = context.inputs.AsConstant(path);
    if (dotted == nullptr) core::BailOut(Reason::kAttrgetterOfVaryingName);
    AbstractValues names;
    for (const auto name : absl::StrSplit(ToString(dotted), '.'))
      names.push_back(context.values.Constant(ToPython(std::string(name)).get()));
    path = context.values.Tuple(names);
  }
  return Delegate(context, "attributes_of", {object, context.values.Tuple(items)});
}

bool IsGetter(const AbstractValue* value) {
  return std::ranges::any_of(std::array{"itemgetter", "attrgetter"}, [value](const char* name) {
    const PyRef type = FindInModule("operator", name);
    return value->form == Form::kPartial ? value->items[0]->Is(type.get())
                                         : value->IsObjectOf(AsType(type.get()));
  });
}

const AbstractValue* ReplaceInNamedTuple(Context& context, const AbstractValue* function,
                                         const Call& call) {
  if (call.positional.size() != 1 ||
      !IsLibraryFunction(context, function, "namedtuple.<locals>._replace"))
    return nullptr;
  const AbstractValue* self = core::Resolve(context, call.positional[0]);
  const AbstractValue* make = IsSequence(context, self)
                                  ? LookUpInClass(context, self, Name<"_make">())
                                  : context.values.Empty();
  if (!make->IsObjectOf(&PyClassMethod_Type) ||
      !IsLibraryFunction(context, FixedAttribute(context, make, Name<"__func__">()),
                         "namedtuple.<locals>._make"))
    return nullptr;
  // The closure of `_replace` holds `_map`, and then the names of the fields.
  const AbstractValue* cell = context.inputs.Read(Source::Kind::kClosure, function, 1);
  const AbstractValues names =
      ItemsOf(context, LoadVariable(context, Holder::Kind::kCell, cell, nullptr), "`_replace` of");
  AbstractValues items = ItemsOf(context, self, "`_replace` of");
  if (items.size() != names.size()) return nullptr;
  for (const auto& [keyword, value] : call.keywords) {
    const auto field = std::ranges::find(names, keyword, [&](const AbstractValue* name) {
      return ToString(context.inputs.AsConstant(name));
    });
    if (field == names.end()) core::BailOut(Reason::kNamedTupleHasNoSuchField);
    items[field - names.begin()] = core::MaterializeIfIterator(context, value);
  }
  return NewNamedTuple(context, context.objects.ClassOf(self), context.values.Tuple(items));
}

void AddDelegates(FunctionTable& table) {
  table.Add("dataclasses", "replace", ReplaceInDataclass);
  for (const char* name : {"itemgetter", "attrgetter"}) table.Add("operator", name, Getter(name));
}

}  // namespace stillframe::capture
