// Maps a function over the leaves of nested tuples, lists, dicts and dataclasses.
//
// The argument of a gradient can be such a tree, and its gradient then has the same structure.
#include "absl/strings/str_split.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

AbstractValues RequireItems(std::optional<AbstractValues> items) {
  if (items.has_value()) return *std::move(items);
  core::RefuseGradient({Reason::kGradientByLongSequence, tuning::kMostUnrolledItems});
}

// Returns the class, followed by alternating names and values. The result is empty unless the
// object is a virtual instance or a dataclass.
AbstractValues FieldsOf(Context& context, const AbstractValue* object) {
  if (object->form == Form::kInstance) return object->items;
  const std::optional<AbstractValues> fields =
      HasUserClass(object) && !IsClass(object) && HasTrait(context, object, Trait::kMakesPlainly)
          ? context.inputs.Entries(LookUpInClass(context, object, Name<"__dataclass_fields__">()))
          : std::nullopt;
  if (!fields.has_value()) return {};
  AbstractValues items = {context.inputs.Canonical(context.objects.ClassOf(object))};
  std::vector<std::string> names;
  const auto add = [&](std::string_view name) {
    if (!name.empty() && std::ranges::count(names, name) == 0) names.emplace_back(name);
  };
  for (size_t i = 0; i < fields->size(); i += 2)
    add(ToString(context.inputs.AsConstant((*fields)[i])));
  // The object may also have attributes that are not fields.
  const AbstractValue* own = object->form == Form::kInput
                                 ? context.inputs.Read(Source::Kind::kOwnNames, object)
                                 : context.values.Empty();
  const std::string text =
      own->form != Form::kEmpty ? ToString(context.inputs.AsConstant(own)) : "";
  for (const auto name : absl::StrSplit(text, ' ')) add({name.data(), name.size()});
  for (const core::HeapVariable& assigned : context.heap.variables) {
    if (assigned.holder == Holder{Holder::Kind::kAttributes, object->input})
      add(ToString(assigned.name));
  }
  for (const std::string& field : names) {
    PyObject* name =
        context.values.Keep(PyRef::Steal(PyUnicode_InternFromString(field.c_str())).get());
    const AbstractValue* value = LoadVariable(context, Holder::Kind::kAttributes, object, name);
    if (value->form != Form::kEmpty)
      items.insert(items.end(), {context.values.Constant(name), value});
  }
  return items;
}

}  // namespace

const AbstractValue* MapLeaves(Context& context, const AbstractValue* tree,
                               absl::FunctionRef<const AbstractValue*(const AbstractValue*)> map,
                               int depth) {
  if (depth > tuning::kDeepestGradientArgument)
    core::RefuseGradient({Reason::kArgumentNestedTooDeeply, tuning::kDeepestGradientArgument});
  tree = core::Resolve(context, tree);
  const auto mapped = [&](Form form, AbstractValues items, size_t first, size_t step) {
    for (size_t i = first; i < items.size(); i += step)
      items[i] = MapLeaves(context, items[i], map, depth + 1);
    return context.values.Compound(form, std::move(items));
  };
  if (IsSequence(context, tree)) {
    const AbstractValue* items = mapped(IsList(tree) ? Form::kList : Form::kTuple,
                                        RequireItems(context.objects.Items(tree)), 0, 1);
    return HasUserClass(tree) ? NewNamedTuple(context, context.objects.ClassOf(tree), items)
                              : items;
  }
  if (TypeOf(tree) == &PyDict_Type)
    return BuildDict(context,
                     mapped(Form::kDict, RequireItems(context.inputs.Entries(tree)), 1, 2)->items);
  AbstractValues fields = FieldsOf(context, tree);
  return fields.empty() ? map(tree) : mapped(Form::kInstance, std::move(fields), 2, 2);
}

}  // namespace stillframe::capture
