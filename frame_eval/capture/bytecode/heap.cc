// Captures loads and stores of attributes, globals and real cells.
//
// The variables of inputs are hoisted. They are read on entry, and an assignment is deferred: it
// becomes part of the frame state, later loads find it there, and whichever exit is taken carries
// it out. So `self.t += dt` in a loop costs no more than it would with a local.
//
// The variables of other objects are accessed in place. Such an object may also be an input, so if
// a name is assigned and is used in both ways, capture restarts and always accesses it in place.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {
namespace {

// The bits of `HeapState::attribute_uses`.
constexpr unsigned kReadOnEntry = 1;
constexpr unsigned kWrittenOnExit = 2;
constexpr unsigned kReadInPlace = 4;
constexpr unsigned kWrittenInPlace = 8;

// Adds the hint that variables of this name are to be accessed in place.
void AccessInPlace(Context& context, Holder::Kind kind, PyObject* name) {
  if (context.hints.names_in_place.emplace(kind, name).second)
    context.hints.is_outdated |= context.heap.hoisted_names.contains({kind, name});
}

// Records a load or a store of the name, and returns whether it is to be done in place.
bool IsUsedInPlace(Context& context, Holder::Kind kind, const AbstractValue* owner, PyObject* name,
                   bool assigns) {
  const bool is_module = owner->IsObjectOf(&PyModule_Type);
  if (assigns && context.hints.makes_calls && owner->input >= 0) {
    AccessInPlace(context, kind, name);
    if (is_module) AccessInPlace(context, Holder::Kind::kGlobals, name);
  }
  const bool in_place = owner->input < 0 || context.hints.names_in_place.contains({kind, name});
  if (!in_place) context.heap.hoisted_names.emplace(kind, name);
  if (kind != Holder::Kind::kAttributes) return in_place;
  // A module's attribute is also a global. Only guards can detect that aliasing, so the load is
  // hoisted if assignments can be put off.
  if (!assigns && is_module && !(in_place && context.hints.makes_calls)) return false;
  unsigned& uses = context.heap.attribute_uses[name];
  uses |= in_place ? (assigns ? kWrittenInPlace : kReadInPlace)
                   : (assigns ? kWrittenOnExit : kReadOnEntry);
  const bool is_assigned = (uses & (kWrittenOnExit | kWrittenInPlace)) != 0;
  if (!is_assigned || (uses & (kReadOnEntry | kWrittenOnExit)) == 0 ||
      (uses & (kReadInPlace | kWrittenInPlace)) == 0)
    return in_place;
  AccessInPlace(context, kind, name);
  return true;
}

size_t FindVariable(const Context& context, const void* storage, PyObject* name) {
  const auto is_it = [&](const core::HeapVariable& known) {
    return known.storage == storage && known.name == name;
  };
  return std::ranges::find_if(context.heap.variables, is_it) - context.heap.variables.begin();
}

// The value that this path has assigned to the variable, or an empty value if it has assigned none.
const AbstractValue* Assigned(Context& context, Holder::Kind kind, const AbstractValue* owner,
                              PyObject* name) {
  const void* storage = context.inputs.Access({kind, owner->input}, name, false);
  if (storage == nullptr) core::BailOut(Reason::kNamespaceAlsoChangedAsDict);
  const size_t variable = FindVariable(context, storage, name);
  const AbstractValues& writes = context.path.state().frame_state.writes;
  return variable < writes.size() ? core::ResolveIfMaybeEmpty(context, writes[variable])
                                  : context.values.Empty();
}

Source::Kind SourceOf(Holder::Kind kind, const AbstractValue* owner) {
  if (kind == Holder::Kind::kGlobals) return Source::Kind::kGlobal;
  if (kind == Holder::Kind::kCell) return Source::Kind::kCellContents;
  return owner->IsObjectOf(&PyModule_Type) ? Source::Kind::kModuleAttribute
                                           : Source::Kind::kAttribute;
}

const AbstractValue* PredictionFor(Context& context, Holder::Kind kind, const AbstractValue* owner,
                                   PyObject* name) {
  core::TypePredictor& predictor = context.objects.predictor;
  if (kind == Holder::Kind::kAttributes) return predictor.Attribute(owner, name);
  if (owner->input < 0) return predictor.Attribute(owner, Name<"cell_contents">());
  if (const AbstractValue* stored =
          kind == Holder::Kind::kGlobals ? predictor.Global(name) : nullptr)
    return stored;
  return predictor.Example(kind == Holder::Kind::kCell ? PyCell_GET(owner->object)
                                                       : cpython::GlobalOf(owner->object, name));
}

// Whether the holder has no such variable on entry. A guard keeps it so.
bool IsNewName(Context& context, const Holder& holder, PyObject* name) {
  if (holder.kind == Holder::Kind::kAttributes)
    return context.inputs
               .Read({Source::Kind::kLacksAttribute, holder.input, 0, PyRef::Borrow(name)})
               ->form != Form::kEmpty;
  return holder.kind == Holder::Kind::kGlobals &&
         context.inputs.Read({Source::Kind::kGlobal, holder.input, 0, PyRef::Borrow(name)})->form ==
             Form::kEmpty;
}

// A namespace keeps its names in the order in which they were added, and an exit carries out the
// assignments in the order of the heap variables. So a new name must not overtake another.
void RequireOrderOfNames(Context& context, const Holder& holder, const void* storage,
                         PyObject* name, size_t first_later) {
  const AbstractValues& writes = context.path.state().frame_state.writes;
  for (size_t i = first_later; i < writes.size() && !context.policy.needs_virtual_objects; ++i) {
    const core::HeapVariable& other = context.heap.variables[i];
    if (other.storage != storage || writes[i]->form == Form::kEmpty) continue;
    if (IsNewName(context, holder, name) && IsNewName(context, other.holder, other.name))
      throw core::Bailout{.cause = Reason::kNewNameOutOfOrder, .leaves_frame_alone = true};
  }
}

// Imports a lazily loaded part of Stillframe or NumPy now. Otherwise its first use would run the
// module's `__getattr__`, which is a graph break.
void ImportIfLazy(const AbstractValue* owner, PyObject* name) {
  PyObject* example = core::TypePredictor::ExampleOf(owner);
  if (example == nullptr) return;
  if (example == LookUp(PyImport_GetModuleDict(), Name<"stillframe">()))
    FindAttribute(example, ToString(name).c_str());
  if (name != Name<"random">() && name != Name<"fft">() && name != Name<"polynomial">()) return;
  if (example == LookUp(PyImport_GetModuleDict(), Name<"numpy">()))
    FindInModule(("numpy." + ToString(name)).c_str(), "__name__");
}

}  // namespace

const AbstractValue* LoadVariable(Context& context, Holder::Kind kind, const AbstractValue* owner,
                                  PyObject* name) {
  if (kind == Holder::Kind::kAttributes) ImportIfLazy(owner, name);
  if (IsUsedInPlace(context, kind, owner, name, /*assigns=*/false)) {
    return context.objects.Load({Operation::Kind::kGetVariable, PyRef::Borrow(name), kind}, {owner},
                                PredictionFor(context, kind, owner, name));
  }
  const AbstractValue* assigned = Assigned(context, kind, owner, name);
  return assigned->form != Form::kEmpty
             ? assigned
             : context.inputs.Read(SourceOf(kind, owner), owner, 0, name);
}

void StoreVariable(Context& context, Holder::Kind kind, const AbstractValue* owner, PyObject* name,
                   const AbstractValue* value) {
  if (IsUsedInPlace(context, kind, owner, name, /*assigns=*/true)) {
    if (owner->form == Form::kInput && !IsClass(owner))
      RequireOrderOfNames(context, {kind, owner->input}, StorageOf(kind, owner->object), name, 0);
    context.objects.predictor.NoteAttribute(owner, name != nullptr ? name : Name<"cell_contents">(),
                                            value);
    if (kind == Holder::Kind::kGlobals) context.objects.predictor.NoteGlobal(name, value);
    context.objects.Change({Operation::Kind::kSetVariable, PyRef::Borrow(name), kind},
                           {owner, value}, context.values.None());
    return;
  }
  const Holder holder = {kind, owner->input};
  const void* storage = context.inputs.Access(holder, name, true);
  if (storage == nullptr) core::BailOut(Reason::kNamespaceAlsoReadAsDict);
  const size_t variable = FindVariable(context, storage, name);
  CheckReleaseOfVariable(context, {SourceOf(kind, owner), owner->input, 0, PyRef::Borrow(name)});
  if (variable == context.heap.variables.size())
    context.heap.variables.push_back({holder, storage, name});
  context.heap.AddMissingRoots(context.path.state().frame_state);
  const AbstractValue*& pending = context.path.state().frame_state.writes[variable];
  if (pending->form == Form::kEmpty || pending->form == Form::kUnion)
    RequireOrderOfNames(context, holder, storage, name, variable + 1);
  pending = value;
}

void NoteCall(Context& context) {
  if (std::exchange(context.hints.makes_calls, true)) return;
  for (const core::HeapVariable& variable : context.heap.variables)
    AccessInPlace(context, variable.holder.kind, variable.name);
}

bool IsClassVariable(const Context& context, PyObject* name) {
  return context.hints.class_variables.contains(name);
}

void StoreInClass(Context& context, const AbstractValue* type, PyObject* name,
                  const AbstractValue* value) {
  context.hints.is_outdated |= context.hints.class_variables.insert(name).second;
  AccessInPlace(context, Holder::Kind::kAttributes, name);
  StoreVariable(context, Holder::Kind::kAttributes, type, name, value);
}

bool LacksAttribute(Context& context, const AbstractValue* owner, PyObject* name) {
  if (!IsUsedInPlace(context, Holder::Kind::kAttributes, owner, name, /*assigns=*/false)) {
    return Assigned(context, Holder::Kind::kAttributes, owner, name)->form == Form::kEmpty &&
           context.inputs.Ask(Source::Kind::kLacksAttribute, owner, 0, name);
  }
  PyObject* example = core::TypePredictor::ExampleOf(owner);
  if (example != nullptr && Attribute(name).Own(example) != nullptr) return false;
  context.objects.Ask({Operation::Kind::kLacksAttribute, PyRef::Borrow(name)}, {owner},
                      std::nullopt);
  return true;
}

}  // namespace stillframe::capture
