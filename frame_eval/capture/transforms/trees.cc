// Nests of containers, as the arguments of a gradient are.
#include "absl/strings/str_split.h"
#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

constexpr int kDeepestTree = 16;

Terms Opened(std::optional<Terms> items) {
  if (items.has_value()) return *std::move(items);
  trace::RefuseGradient("a tuple, a list or a dict that is differentiated has more than " +
                            std::to_string(kMostUnrolledItems) +
                            " items, or changes as the function runs",
                        "Make it an array, or nest it.");
}

// The class, and then names and values in turn. Nothing if it is no dataclass.
Terms FieldsOf(Tracer& tracer, const Term* object) {
  if (object->form == Form::kInstance) return object->items;
  const std::optional<Terms> fields =
      HasUsersClass(object) && !IsClass(object) && HasTrait(tracer, object, Trait::kMakesPlainly)
          ? tracer.inputs.Entries(InClass(tracer, object, Name<"__dataclass_fields__">()))
          : std::nullopt;
  if (!fields.has_value()) return {};
  Terms items = {tracer.inputs.Canonical(tracer.objects.ClassOf(object))};
  std::vector<std::string> names;
  const auto add = [&](std::string_view name) {
    if (!name.empty() && std::ranges::count(names, name) == 0) names.emplace_back(name);
  };
  for (size_t i = 0; i < fields->size(); i += 2)
    add(ToString(tracer.inputs.AsConstant((*fields)[i])));
  // It may have attributes that are no fields.
  const Term* own = object->form == Form::kInput
                        ? tracer.inputs.Read(Source::Kind::kOwnNames, object)
                        : tracer.terms.Empty();
  const std::string text = own->form != Form::kEmpty ? ToString(tracer.inputs.AsConstant(own)) : "";
  for (const auto name : absl::StrSplit(text, ' ')) add({name.data(), name.size()});
  for (const trace::HeapVariable& assigned : tracer.heap_variables) {
    if (assigned.holder == Holder{Holder::Kind::kAttributes, object->input})
      add(ToString(assigned.name));
  }
  for (const std::string& field : names) {
    PyObject* name =
        tracer.terms.Keep(PyRef::Steal(PyUnicode_InternFromString(field.c_str())).get());
    const Term* value = LoadVariable(tracer, Holder::Kind::kAttributes, object, name);
    if (value->form != Form::kEmpty)
      items.insert(items.end(), {tracer.terms.Constant(name), value});
  }
  return items;
}

}  // namespace

const Term* MapLeaves(Tracer& tracer, const Term* tree,
                      absl::FunctionRef<const Term*(const Term*)> map, int depth) {
  if (depth > kDeepestTree)
    trace::RefuseGradient("an argument is nested more than " + std::to_string(kDeepestTree) +
                          " deep");
  tree = tracer.Settle(tree);
  const auto mapped = [&](Form form, Terms items, size_t first, size_t step) {
    for (size_t i = first; i < items.size(); i += step)
      items[i] = MapLeaves(tracer, items[i], map, depth + 1);
    return tracer.terms.Compound(form, std::move(items));
  };
  if (IsSequence(tracer, tree)) {
    const Term* items =
        mapped(IsList(tree) ? Form::kList : Form::kTuple, Opened(tracer.objects.Items(tree)), 0, 1);
    return HasUsersClass(tree) ? NewNamedTuple(tracer, tracer.objects.ClassOf(tree), items) : items;
  }
  if (TypeOf(tree) == &PyDict_Type)
    return BuildDict(tracer, mapped(Form::kDict, Opened(tracer.inputs.Entries(tree)), 1, 2)->items);
  Terms fields = FieldsOf(tracer, tree);
  return fields.empty() ? map(tree) : mapped(Form::kInstance, std::move(fields), 2, 2);
}

}  // namespace stillframe::capture
