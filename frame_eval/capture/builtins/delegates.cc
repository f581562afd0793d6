// Built-ins and library functions that call the user's code. Each is captured as a function of the
// prelude that yields its result, so that any exit goes back to before the call.
#include <algorithm>

#include "absl/strings/str_split.h"
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

std::pair<const trace::CodeProfile*, int> PlaceOf(const trace::Frame& frame) {
  return {frame.profile, frame.position};
}

bool IsLibraryFunction(Tracer& tracer, const Term* function, const std::string& name) {
  if (!function->IsObjectOf(&PyFunction_Type)) return false;
  auto* code =
      reinterpret_cast<PyCodeObject*>(tracer.inputs.Read(Source::Kind::kCode, function)->object);
  return code != nullptr && tracer.find_profile(code).is_library &&
         ToString(code->co_qualname) == name;
}

const Term* ReplaceInDataclass(Tracer& tracer, const Call& call) {
  const Term* object = call.positional.size() == 1 ? call.positional[0] : nullptr;
  const std::optional<Terms> fields =
      object != nullptr && HasUsersClass(object) && !IsClass(object)
          ? tracer.inputs.Entries(InClass(tracer, object, Name<"__dataclass_fields__">()))
          : std::nullopt;
  if (!fields.has_value()) trace::Unsupported("`dataclasses.replace` with these arguments");
  Terms entries;
  for (const auto& [name, value] : call.keywords)
    entries.insert(entries.end(),
                   {tracer.terms.Constant(ToPython(name).get()), tracer.Share(value)});
  for (size_t i = 0; i < fields->size(); i += 2) {
    const Term* field = (*fields)[i + 1];
    const Term* role =
        LoadAttribute(tracer, LoadAttribute(tracer, field, Name<"_field_type">()), Name<"name">());
    const bool is_passed =
        tracer.StaticInt(LoadAttribute(tracer, field, Name<"init">()), "`init`") != 0;
    if (!is_passed || ToString(tracer.inputs.AsConstant(role)) != "_FIELD")
      trace::Unsupported("`dataclasses.replace` of a class with special fields");
    const Term* name = tracer.terms.Constant(tracer.inputs.AsConstant((*fields)[i]));
    if (std::ranges::count(call.keywords, ToString(name->object),
                           [](const auto& keyword) { return keyword.first; }) != 0)
      continue;
    const Term* value = LoadAttribute(tracer, object, name->object);
    if (value == nullptr) trace::Unsupported("`dataclasses.replace` of a property");
    entries.insert(entries.end(), {name, value});
  }
  return Delegate(tracer, "made",
                  {LoadAttribute(tracer, object, Name<"__class__">()), BuildDict(tracer, entries)});
}

trace::Handler Getter(const char* name) {
  return [name](Tracer& tracer, const Call& call) {
    const bool takes_names = std::string_view(name) == "attrgetter";
    const auto is_valid = [&](const Term* key) {
      return TypeOf(key) == &PyUnicode_Type || (!takes_names && key->is_scalar());
    };
    if (call.positional.empty() || !call.keywords.empty() ||
        !std::ranges::all_of(call.positional, is_valid))
      trace::Unsupported("`" + call.name + "` with these arguments");
    return tracer.terms.Compound(Form::kPartial,
                                 {tracer.terms.Constant(FindInModule("operator", name).get()),
                                  tracer.terms.Tuple(call.positional), tracer.terms.Tuple({})});
  };
}

}  // namespace

const Term* Delegate(Tracer& tracer, const char* name, Terms arguments) {
  arguments.insert(arguments.begin(), FromPrelude(tracer, name));
  return Consume(tracer, tracer.terms.Compound(Form::kGenerator, std::move(arguments)),
                 tracer.terms.Empty(),
                 {[](Tracer&, const Term*&, const Term* result) { return result; },
                  [](Tracer&, const Term*) -> const Term* { trace::Fails("a built-in raises"); }});
}

bool MustDelegate(Tracer& tracer) {
  return tracer.lessons.delegated.contains(PlaceOf(tracer.frame()));
}

void DelegateIfInstance(Tracer& tracer, const Term* item, PyObject* method) {
  if (!HasUsersClass(item) || !IsPythonFunction(InClass(tracer, item, method))) return;
  const std::vector<trace::Frame>& frames = tracer.state().machine.frames;
  const bool is_consuming = tracer.frame().instruction().opcode == cpython::Opcode::kYield;
  if (tracer.lessons.delegated.insert(PlaceOf(frames.end()[is_consuming ? -2 : -1])).second)
    throw trace::Restart{};
}

const Term* InvokeGetter(Tracer& tracer, const Term* getter, const Call& call) {
  const bool is_real = getter->form != Form::kPartial;
  const Term* keys =
      is_real ? tracer.inputs.Read(Source::Kind::kArgumentsOfGetter, getter) : getter->items[1];
  const PyObject* type = is_real ? AsObject(TypeOf(getter)) : getter->items[0]->object;
  const auto [object] = call.Bind(1, {"/object"});
  Terms items = ItemsOf(tracer, keys, "a getter of");
  if (type == FindInModule("operator", "itemgetter").get())
    return Delegate(tracer, "items_of", {object, tracer.terms.Tuple(items)});
  for (const Term*& path : items) {
    PyObject* dotted = tracer.inputs.AsConstant(path);
    if (dotted == nullptr)
      trace::Unsupported("`attrgetter` of a name that changes as the function runs");
    Terms names;
    for (const auto name : absl::StrSplit(ToString(dotted), '.'))
      names.push_back(tracer.terms.Constant(ToPython(std::string(name)).get()));
    path = tracer.terms.Tuple(names);
  }
  return Delegate(tracer, "attributes_of", {object, tracer.terms.Tuple(items)});
}

bool IsGetter(const Term* term) {
  return std::ranges::any_of(std::array{"itemgetter", "attrgetter"}, [term](const char* name) {
    const PyRef type = FindInModule("operator", name);
    return term->form == Form::kPartial ? term->items[0]->Is(type.get())
                                        : term->IsObjectOf(AsType(type.get()));
  });
}

const Term* ReplaceInNamedTuple(Tracer& tracer, const Term* function, const Call& call) {
  if (call.positional.size() != 1 ||
      !IsLibraryFunction(tracer, function, "namedtuple.<locals>._replace"))
    return nullptr;
  const Term* self = tracer.Settle(call.positional[0]);
  const Term* make =
      IsSequence(tracer, self) ? InClass(tracer, self, Name<"_make">()) : tracer.terms.Empty();
  if (!make->IsObjectOf(&PyClassMethod_Type) ||
      !IsLibraryFunction(tracer, FixedAttribute(tracer, make, Name<"__func__">()),
                         "namedtuple.<locals>._make"))
    return nullptr;
  // Its closure holds `_map`, then the names of the fields.
  const Term* cell = tracer.inputs.Read(Source::Kind::kClosure, function, 1);
  const Terms names =
      ItemsOf(tracer, LoadVariable(tracer, Holder::Kind::kCell, cell, nullptr), "`_replace` of");
  Terms items = ItemsOf(tracer, self, "`_replace` of");
  if (items.size() != names.size()) return nullptr;
  for (const auto& [keyword, value] : call.keywords) {
    const auto field = std::ranges::find(
        names, keyword, [&](const Term* name) { return ToString(tracer.inputs.AsConstant(name)); });
    if (field == names.end()) trace::Fails("a named tuple has no such field");
    items[field - names.begin()] = tracer.Share(value);
  }
  return NewNamedTuple(tracer, tracer.objects.ClassOf(self), tracer.terms.Tuple(items));
}

void AddDelegates(FunctionTable& table) {
  table.Add("dataclasses", "replace", ReplaceInDataclass);
  for (const char* name : {"itemgetter", "attrgetter"}) table.Add("operator", name, Getter(name));
}

}  // namespace stillframe::capture
