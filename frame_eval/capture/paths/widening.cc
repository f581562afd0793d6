#include "frame_eval/capture/paths/widening.h"

#include <algorithm>

#include <ranges>
#include "frame_eval/capture/paths/joins.h"

namespace stillframe::capture {
namespace {

using trace::State;
using trace::Term;
using trace::Terms;
using trace::Tracer;

bool IsTakenApart(const Term* term) {
  return term->form == Form::kTuple || term->form == Form::kMethod ||
         (term->is_iterator() && term->form != Form::kGenerator);
}

// Of virtual objects of one form and size. An instance's class counts as a key.
bool HasKeysOf(const Term* object, const Term* other) {
  if (object->form == Form::kInstance && !SameType(object->items[0], other->items[0])) return false;
  for (size_t i = object->form == Form::kInstance ? 1 : 0;
       object->form != Form::kList && i < object->items.size(); i += 2) {
    if (!SameType(object->items[i], other->items[i])) return false;
  }
  return true;
}

bool NeedsToBeReal(const Term* term, const Term* other, Loosening how) {
  const bool is_fixed =
      term->form == Form::kInput || (term->form == Form::kConstant && !term->Is(Py_None));
  if (!CanBeReal(term) || (!term->has_identity() && !is_fixed)) return false;
  // Calls, modules and dtypes need to be known.
  if (is_fixed && (PyCallable_Check(term->object) != 0 || PyModule_Check(term->object) ||
                   PyCell_Check(term->object) ||
                   (term->form == Form::kConstant && !PyUnicode_CheckExact(term->object))))
    return false;
  const bool is_alike = other != nullptr && TypeOf(other) == TypeOf(term);
  if (is_alike && other->form == Form::kObject) return true;
  return is_fixed ? how == Loosening::kAll && is_alike : how != Loosening::kLikeOthers;
}

// The term with its parts made real where they have to be, or null if it is to stay as it is.
// Without a tracer it only asks, and returns the term itself for yes.
const Term* Loosened(Tracer* tracer, const Term* term, const Term* other, Loosening how) {
  if (other != nullptr && SameType(term, other)) return nullptr;
  if (tracer != nullptr && tracer->Latest(term) != term) return tracer->Latest(term);
  const bool corresponds =
      other != nullptr && other->form == term->form && other->items.size() == term->items.size();
  // Its items may yet settle on their types, as a variable does.
  const bool stays_virtual =
      term->has_identity() && corresponds && how != Loosening::kAll && HasKeysOf(term, other);
  if (!stays_virtual && NeedsToBeReal(term, other, how))
    return tracer != nullptr ? tracer->objects.Realize(term) : term;
  if (!stays_virtual && (!IsTakenApart(term) || term->is_fixed)) return nullptr;
  // A loop that is unrolled needs its items.
  if (term->is_iterator() && !corresponds) return nullptr;
  Term copy = *term;
  bool changes = false;
  for (size_t i = 0; i < copy.items.size(); ++i) {
    if (const Term* item =
            Loosened(tracer, term->items[i], corresponds ? other->items[i] : nullptr, how)) {
      copy.items[i] = item;
      changes = true;
    }
  }
  if (!changes || tracer == nullptr) return changes ? term : nullptr;
  copy.literal = nullptr;
  const Term* loose = tracer->terms.Make(std::move(copy));
  if (stays_virtual || term->is_known_by_term()) tracer->Replace(term, loose);
  return loose;
}

void FindEmptyContainers(const Term* term, Terms& found) {
  const bool is_container =
      term->form == Form::kList || (term->form == Form::kDict && !term->is_fixed);
  if (is_container && term->items.empty()) found.push_back(term);
  if (!term->is_iterator() && term->form != Form::kFunction) {
    for (const Term* item : term->items) FindEmptyContainers(item, found);
  }
}

}  // namespace

bool CanBeReal(const Term* term) {
  return term->form != Form::kCell && std::ranges::all_of(term->items, CanBeReal);
}

void Amend(Tracer& tracer, State& state, absl::FunctionRef<void(trace::Machine&)> change) {
  const bool jumped_back = state.jumped_back;
  tracer.Begin(std::move(state));
  change(tracer.state().machine);
  state = std::move(tracer.End().front());
  state.jumped_back = jumped_back;
}

bool Loosen(Tracer& tracer, State& state, trace::Machine other, Loosening how) {
  tracer.AddMissingRoots(other);
  tracer.AddMissingRoots(state.machine);
  if (tracer.lessons.avoids_objects() || state.frame().position == trace::kReturned ||
      !state.machine.HasLayoutOf(other))
    return false;
  const std::vector<const Term**> theirs = other.Roots();
  const auto visit = [&](trace::Machine& machine, Tracer* emitter) {
    const std::vector<const Term**> roots = machine.Roots();
    bool changes = false;
    for (size_t i = 0; i < roots.size() && roots.size() == theirs.size(); ++i) {
      if (const Term* loose = Loosened(emitter, *roots[i], *theirs[i], how)) {
        *roots[i] = loose;
        changes = true;
      }
    }
    return changes;
  };
  if (!visit(state.machine, nullptr)) return false;
  Amend(tracer, state, [&](trace::Machine& machine) { visit(machine, &tracer); });
  return true;
}

bool LoosenAll(Tracer& tracer, trace::States& states, Loosening how) {
  bool changes = false;
  for (State& state : states) {
    for (const State& other : states)
      changes |= &other != &state && Loosen(tracer, state, other.machine, how);
  }
  return changes;
}

void PrepareForLoop(Tracer& tracer, State& state) {
  trace::Frame& frame = state.frame();
  const cpython::Bytecode& bytecode = frame.bytecode();
  Terms changing;
  for (int slot = 0; slot < frame.local_count(); ++slot) {
    if (!bytecode.IsAssignedIn(frame.position, bytecode.LoopEnd(frame.position), slot)) continue;
    if (!bytecode.IsLive(frame.position, slot)) continue;
    if (frame.slots[slot]->is_iterator() && CanBeReal(frame.slots[slot]))
      changing.push_back(frame.slots[slot]);
  }
  for (const Term* term : frame.slots) FindEmptyContainers(term, changing);
  if (frame.consumer != nullptr)
    FindEmptyContainers(state.machine.frames.end()[-2].slots.back(), changing);
  if (changing.empty() || tracer.lessons.avoids_objects()) return;
  Amend(tracer, state, [&](trace::Machine&) {
    for (const Term* term : changing) tracer.objects.Realize(term);
  });
}

}  // namespace stillframe::capture
