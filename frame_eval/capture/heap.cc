// Attributes, globals and real cells.
//
// An assignment to one changes nothing at once. It is part of the state, later reads find it there,
// and whichever exit is taken carries it out. So `self.t += dt` in a loop costs what a local does.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frame_eval/capture/instructions.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/numpy/numpy.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using Kind = Source::Kind;

size_t FindVariable(const Tracer& tracer, const void* storage, PyObject* name) {
  const auto is_it = [&](const trace::HeapVariable& known) {
    return known.storage == storage && known.name == name;
  };
  return std::ranges::find_if(tracer.heap_variables, is_it) - tracer.heap_variables.begin();
}

const Term* Present(const Term* term) { return term->form != Form::kEmpty ? term : nullptr; }

// What this path has assigned to the variable, or null.
const Term* Assigned(Tracer& tracer, Holder::Kind kind, const Term* owner, PyObject* name) {
  const size_t variable =
      FindVariable(tracer, tracer.inputs.Access({kind, owner->input}, name, false), name);
  const Terms& writes = tracer.state().machine.writes;
  return variable < writes.size() ? Present(tracer.SettleIfEmpty(writes[variable])) : nullptr;
}

void Assign(Tracer& tracer, Holder::Kind kind, const Term* owner, PyObject* name,
            const Term* value) {
  const Holder holder = {kind, owner->input};
  const void* storage = tracer.inputs.Access(holder, name, true);
  if (storage == nullptr)
    trace::Unsupported("assignment to a namespace that is also read as a dict");
  const size_t variable = FindVariable(tracer, storage, name);
  if (variable == tracer.heap_variables.size())
    tracer.heap_variables.push_back({holder, storage, name});
  tracer.AddMissingRoots(tracer.state().machine);
  tracer.state().machine.writes[variable] = value;
}

[[noreturn]] void UnsupportedAttribute(const Term* owner, PyObject* name) {
  trace::Unsupported(absl::StrCat("`.", ToString(name), "` of ", Describe(owner)));
}

const Term* AttributeOfValue(Tracer& tracer, const Term* owner, PyObject* name) {
  const std::string text = ToString(name);
  if (owner->is_numeric() && !owner->is_python_scalar()) {
    if (const Term* attribute = numpy::GetAttribute(tracer, owner, text)) return attribute;
    const bool scalar_lacks_it = owner->is_scalar() && (text == "dot" || text == "fill");
    if (KnownFunctions().FindArrayMethod(text) != nullptr && !scalar_lacks_it) {
      return tracer.terms.Make({.form = Form::kMethod, .object = name, .items = {owner}});
    }
  } else if (owner->form == Form::kConstant && PyArray_DescrCheck(owner->object) &&
             (text == "type" || text == "kind" || text == "itemsize")) {
    return tracer.terms.Constant(FindAttribute(owner->object, text.c_str()).get());
  }
  UnsupportedAttribute(owner, name);
}

}  // namespace

const Term* LoadGlobal(Tracer& tracer, PyObject* name) {
  const Term* function = tracer.frame().globals_owner();
  const Term* assigned = Assigned(tracer, Holder::Kind::kGlobals, function, name);
  return assigned != nullptr ? assigned
                             : Bound(tracer, tracer.inputs.Read(Kind::kGlobal, function, 0, name));
}

void StoreGlobal(Tracer& tracer, PyObject* name, const Term* value) {
  Assign(tracer, Holder::Kind::kGlobals, tracer.frame().globals_owner(), name, value);
}

const Term* LoadFromRealCell(Tracer& tracer, const Term* cell) {
  const Term* assigned = Assigned(tracer, Holder::Kind::kCell, cell, nullptr);
  return assigned != nullptr ? assigned : tracer.inputs.Read(Kind::kCellContents, cell);
}

void StoreInRealCell(Tracer& tracer, const Term* cell, const Term* value) {
  Assign(tracer, Holder::Kind::kCell, cell, nullptr, value);
}

const Term* FindMethod(Tracer& tracer, const Term* owner, PyObject* name) {
  if (!UnboundMethod(owner->object, name)) return nullptr;
  const Term* function = tracer.inputs.Read(Kind::kMethod, owner, 0, name);
  return tracer.terms.Make({.form = Form::kMethod, .object = name, .items = {owner, function}});
}

// Whichever source is chosen by this object guards that it still applies.
const Term* LoadAttribute(Tracer& tracer, const Term* owner, PyObject* name) {
  if (owner->form != Form::kInput) return AttributeOfValue(tracer, owner, name);
  if (const Term* assigned = Assigned(tracer, Holder::Kind::kAttributes, owner, name))
    return assigned;
  if (const Term* method = FindMethod(tracer, owner, name)) return method;
  if (PropertyGetter(owner->object, name)) {
    return Invoke(tracer, tracer.inputs.Read(Kind::kPropertyGetter, owner, 0, name),
                  {.positional = {owner}});
  }
  const Kind kind = owner->IsObjectOf(&PyModule_Type) ? Kind::kModuleAttribute : Kind::kAttribute;
  const Term* attribute = Present(tracer.inputs.Read(kind, owner, 0, name));
  if (attribute == nullptr) UnsupportedAttribute(owner, name);
  return attribute;
}

void StoreAttribute(Tracer& tracer, const Term* owner, PyObject* name, const Term* value) {
  if (owner->form != Form::kInput ||
      Present(tracer.inputs.Read(Kind::kPlainStore, owner, 0, name)) == nullptr) {
    trace::Unsupported(absl::StrCat("assignment to `.", ToString(name), "` of ", Describe(owner)));
  }
  Assign(tracer, Holder::Kind::kAttributes, owner, name, value);
}

}  // namespace stillframe::capture
