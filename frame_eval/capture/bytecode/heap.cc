// Attributes, globals and real cells.
//
// Those of inputs are read on entry, and an assignment to one changes nothing at once. It is part
// of the state, later reads find it there, and whichever exit is taken carries it out. So `self.t
// += dt` in a loop costs what a local does.
//
// Those of other objects are read and written where the program says. Such an object may be an
// input too, so a name that is assigned and also used in both ways is thawed: it is then always
// used in the second.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {
namespace {

constexpr unsigned kReadEarly = 1;
constexpr unsigned kWrittenLate = 2;
constexpr unsigned kReadInPlace = 4;
constexpr unsigned kWrittenInPlace = 8;

[[noreturn]] void Thaw(Tracer& tracer, Holder::Kind kind, PyObject* name) {
  tracer.lessons.thawed_names.emplace(kind, name);
  // The attribute may be a module's, which a recursive call must then not read on entry.
  if (kind == Holder::Kind::kAttributes && tracer.lessons.recurses)
    tracer.lessons.thawed_names.emplace(Holder::Kind::kGlobals, name);
  throw trace::Restart{};
}

// Notes the use, and returns whether it is in place.
bool IsUsedInPlace(Tracer& tracer, Holder::Kind kind, const Term* owner, PyObject* name,
                   bool assigns) {
  const bool in_place = owner->input < 0 || tracer.lessons.thawed_names.contains({kind, name});
  // A recursive call runs the region again, with what was read on entry.
  if (!in_place && assigns && (tracer.lessons.recurses || tracer.lessons.calls_library))
    Thaw(tracer, kind, name);
  if (kind != Holder::Kind::kAttributes) return in_place;
  // A module's attribute is a global, and only guards can tell the one use from the other.
  if (!assigns && owner->IsObjectOf(&PyModule_Type) && !tracer.lessons.recurses) return false;
  unsigned& uses = tracer.attribute_uses[name];
  uses |=
      in_place ? (assigns ? kWrittenInPlace : kReadInPlace) : (assigns ? kWrittenLate : kReadEarly);
  const bool is_assigned = (uses & (kWrittenLate | kWrittenInPlace)) != 0;
  if (is_assigned && (uses & (kReadEarly | kWrittenLate)) != 0 &&
      (uses & (kReadInPlace | kWrittenInPlace)) != 0)
    Thaw(tracer, kind, name);
  return in_place;
}

size_t FindVariable(const Tracer& tracer, const void* storage, PyObject* name) {
  const auto is_it = [&](const trace::HeapVariable& known) {
    return known.storage == storage && known.name == name;
  };
  return std::ranges::find_if(tracer.heap_variables, is_it) - tracer.heap_variables.begin();
}

// What this path has assigned to the variable, or an empty term.
const Term* Assigned(Tracer& tracer, Holder::Kind kind, const Term* owner, PyObject* name) {
  const void* storage = tracer.inputs.Access({kind, owner->input}, name, false);
  if (storage == nullptr) trace::Unsupported("a namespace that is also changed as a dict");
  const size_t variable = FindVariable(tracer, storage, name);
  const Terms& writes = tracer.state().machine.writes;
  return variable < writes.size() ? tracer.SettleIfEmpty(writes[variable]) : tracer.terms.Empty();
}

Source::Kind SourceOf(Holder::Kind kind, const Term* owner) {
  if (kind == Holder::Kind::kGlobals) return Source::Kind::kGlobal;
  if (kind == Holder::Kind::kCell) return Source::Kind::kCellContents;
  return owner->IsObjectOf(&PyModule_Type) ? Source::Kind::kModuleAttribute
                                           : Source::Kind::kAttribute;
}

const Term* ModelOf(Tracer& tracer, Holder::Kind kind, const Term* owner, PyObject* name) {
  trace::Models& models = tracer.objects.models;
  if (kind == Holder::Kind::kAttributes) return models.Attribute(owner, name);
  if (const Term* stored = kind == Holder::Kind::kGlobals ? models.Global(name) : nullptr)
    return stored;
  return models.Example(kind == Holder::Kind::kCell ? PyCell_GET(owner->object)
                                                    : cpython::GlobalOf(owner->object, name));
}

// Whether the holder has no such variable on entry. A guard keeps it so.
bool IsNewName(Tracer& tracer, const Holder& holder, PyObject* name) {
  if (holder.kind == Holder::Kind::kAttributes)
    return tracer.inputs
               .Read({Source::Kind::kLacksAttribute, holder.input, 0, PyRef::Borrow(name)})
               ->form != Form::kEmpty;
  return holder.kind == Holder::Kind::kGlobals &&
         tracer.inputs.Read({Source::Kind::kGlobal, holder.input, 0, PyRef::Borrow(name)})->form ==
             Form::kEmpty;
}

// A namespace keeps its names in the order in which they were added, and an exit carries out the
// assignments in the order of the heap variables. So a new name must not overtake another.
void RequireOrderOfNames(Tracer& tracer, const Holder& holder, const void* storage, PyObject* name,
                         size_t first_later) {
  const Terms& writes = tracer.state().machine.writes;
  for (size_t i = first_later; i < writes.size() && !tracer.NeedsVirtualObjects(); ++i) {
    const trace::HeapVariable& other = tracer.heap_variables[i];
    if (other.storage != storage || writes[i]->form == Form::kEmpty) continue;
    if (IsNewName(tracer, holder, name) && IsNewName(tracer, other.holder, other.name))
      throw trace::Stop{.kind = ir::ExitKind::kStep,
                        .reason = "a new name is added after another",
                        .leaves_frame_alone = true};
  }
}

// These are imported when they are first named, in a `__getattr__` that would be a graph break.
void ImportIfLazy(const Term* owner, PyObject* name) {
  PyObject* example = trace::Models::ExampleOf(owner);
  if (example == nullptr) return;
  if (example == LookUp(PyImport_GetModuleDict(), Name<"stillframe">()))
    FindAttribute(example, ToString(name).c_str());
  if (name != Name<"random">() && name != Name<"fft">() && name != Name<"polynomial">()) return;
  if (example == LookUp(PyImport_GetModuleDict(), Name<"numpy">()))
    FindInModule(("numpy." + ToString(name)).c_str(), "__name__");
}

}  // namespace

const Term* LoadVariable(Tracer& tracer, Holder::Kind kind, const Term* owner, PyObject* name) {
  if (kind == Holder::Kind::kAttributes) ImportIfLazy(owner, name);
  if (IsUsedInPlace(tracer, kind, owner, name, /*assigns=*/false)) {
    return tracer.objects.Load({Operation::Kind::kGetVariable, PyRef::Borrow(name), kind}, {owner},
                               ModelOf(tracer, kind, owner, name));
  }
  const Term* assigned = Assigned(tracer, kind, owner, name);
  return assigned->form != Form::kEmpty ? assigned
                                        : tracer.inputs.Read(SourceOf(kind, owner), owner, 0, name);
}

void StoreVariable(Tracer& tracer, Holder::Kind kind, const Term* owner, PyObject* name,
                   const Term* value) {
  if (IsUsedInPlace(tracer, kind, owner, name, /*assigns=*/true)) {
    if (owner->form == Form::kInput && !IsClass(owner))
      RequireOrderOfNames(tracer, {kind, owner->input}, StorageOf(kind, owner->object), name, 0);
    tracer.objects.models.NoteAttribute(owner, name, value);
    if (kind == Holder::Kind::kGlobals) tracer.objects.models.NoteGlobal(name, value);
    tracer.objects.Change({Operation::Kind::kSetVariable, PyRef::Borrow(name), kind},
                          {owner, value}, tracer.terms.None());
    return;
  }
  const Holder holder = {kind, owner->input};
  const void* storage = tracer.inputs.Access(holder, name, true);
  if (storage == nullptr)
    trace::Unsupported("assignment to a namespace that is also read as a dict");
  const size_t variable = FindVariable(tracer, storage, name);
  CheckReleaseOfVariable(tracer, {SourceOf(kind, owner), owner->input, 0, PyRef::Borrow(name)});
  if (variable == tracer.heap_variables.size())
    tracer.heap_variables.push_back({holder, storage, name});
  tracer.AddMissingRoots(tracer.state().machine);
  const Term*& pending = tracer.state().machine.writes[variable];
  if (pending->form == Form::kEmpty || pending->form == Form::kEither)
    RequireOrderOfNames(tracer, holder, storage, name, variable + 1);
  pending = value;
}

bool IsClassVariable(const Tracer& tracer, PyObject* name) {
  return tracer.lessons.class_variables.contains(name);
}

void StoreInClass(Tracer& tracer, const Term* type, PyObject* name, const Term* value) {
  if (tracer.lessons.class_variables.insert(name).second)
    Thaw(tracer, Holder::Kind::kAttributes, name);
  StoreVariable(tracer, Holder::Kind::kAttributes, type, name, value);
}

bool LacksAttribute(Tracer& tracer, const Term* owner, PyObject* name) {
  if (!IsUsedInPlace(tracer, Holder::Kind::kAttributes, owner, name, /*assigns=*/false)) {
    return Assigned(tracer, Holder::Kind::kAttributes, owner, name)->form == Form::kEmpty &&
           tracer.inputs.Ask(Source::Kind::kLacksAttribute, owner, 0, name);
  }
  PyObject* example = trace::Models::ExampleOf(owner);
  if (example != nullptr && Attribute(name).Own(example) != nullptr) return false;
  tracer.objects.Ask({Operation::Kind::kLacksAttribute, PyRef::Borrow(name)}, {owner},
                     std::nullopt);
  return true;
}

}  // namespace stillframe::capture
