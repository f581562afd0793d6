#include "frame_eval/capture/paths/dead_locals.h"

#include <algorithm>
#include <ranges>

#include "frame_eval/capture/paths/joins.h"
#include "frame_eval/capture/paths/unions.h"
#include "frame_eval/capture/paths/widening.h"
#include "frame_eval/guards/lifetimes.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using trace::State;
using trace::Term;
using trace::Tracer;

bool IsOnEntry(const Tracer& tracer, const State& state, int slot) {
  const Term* term = state.frame().slots[slot];
  return term->form == Form::kUntouched ||
         (state.machine.frames.size() == 1 && term->input >= 0 && term == tracer.arguments[slot]);
}

// Whether a local that nothing reads still has to keep its object alive.
bool KeepsObjectAlive(Tracer& tracer, const State& state, int slot) {
  if (tracer.lessons.exports.has_value() || state.machine.IsInGradient() ||
      !state.frame().can_be_real())
    return false;
  const Term* term = state.frame().slots[slot];
  if (!IsOnEntry(tracer, state, slot))
    return (term->is_real() || term->form == Form::kEither) && trace::HoldsObject(term);
  if (term->is_scalar()) return false;
  PyObject* object = tracer.inputs.frame()[slot];
  const bool is_data = object == nullptr || IsAtom(object) || PyArray_CheckExact(object);
  return !is_data ||
         !tracer.inputs.TryToReleaseSlot({.slot = slot, .is_in_loop = state.machine.IsInLoop()});
}

// Gives the local a form that can be tagged, if it has one.
void MakeTaggable(Tracer& tracer, State& state, int slot) {
  const auto local = [&]() -> const Term*& { return state.frame().slots[slot]; };
  if (CanBeTagged(local())) return;
  if (IsOnEntry(tracer, state, slot)) {
    local() = tracer.terms.Untouched();
  } else if (!local()->is_real() && !local()->is_array()) {
    if (!CanBeReal(local()) || tracer.lessons.avoids_objects()) return;
    Amend(tracer, state, [&](trace::Machine& machine) {
      const Term*& term = machine.frames.back().slots[slot];
      term = tracer.objects.Realize(term);
    });
  }
  const Term* only = local()->is_array() && !local()->items.empty() ? local()->items[0] : local();
  if (only->form == Form::kObject) {
    only = tracer.terms.Make({Form::kObject, only->value});
  } else if (only->is_array()) {
    only = tracer.terms.Make({.form = Form::kArray,
                              .value = only->value,
                              .writeable = true,
                              .is_locked = only->is_locked});
  }
  local() =
      tracer.terms.Make({.form = Form::kEither, .value = tracer.builder.Int(0), .items = {only}});
}

void Reconcile(Tracer& tracer, State& state, int slot) {
  if (tracer.locals.MayBeRead(state.frame(), slot) || KeepsObjectAlive(tracer, state, slot)) {
    MakeTaggable(tracer, state, slot);
  } else {
    tracer.locals.Forget(state.frame(), slot);
  }
}

}  // namespace

void ReconcileDeadLocals(Tracer& tracer, trace::States& states) {
  for (State& own : states) {
    const int position = own.frame().position;
    auto here = states | std::views::filter([position](const State& state) {
                  return state.frame().position == position;
                });
    if (&here.front() != &own) continue;
    for (int slot = 0; slot < own.frame().local_count(); ++slot) {
      if (own.frame().bytecode().IsLive(position, slot)) continue;
      const Term* first = own.frame().slots[slot];
      const bool may_be_read = tracer.locals.MayBeRead(own.frame(), slot);
      const auto agrees = [&](const State& state) {
        const Term* term = state.frame().slots[slot];
        return term == first ||
               (may_be_read && !first->is_known_by_term() && SameType(first, term));
      };
      if (std::ranges::all_of(here, agrees)) continue;
      for (State& state : here) Reconcile(tracer, state, slot);
    }
  }
}

void ReconcileDeadLocalsOfLoop(Tracer& tracer, State& state) {
  const cpython::Bytecode& bytecode = state.frame().bytecode();
  const int head = state.frame().position;
  for (int slot = 0; slot < state.frame().local_count(); ++slot) {
    if (bytecode.IsAssignedIn(head, bytecode.LoopEnd(head), slot) && !bytecode.IsLive(head, slot))
      Reconcile(tracer, state, slot);
  }
}

bool HasNewDeadCase(const trace::Frame& head, const trace::Frame& next) {
  for (int slot = 0; slot < head.local_count(); ++slot) {
    const Term* before = head.slots[slot];
    if (!head.bytecode().IsLive(head.position, slot) && CanBeTagged(before) &&
        CanBeTagged(next.slots[slot]) &&
        CasesOf({before, next.slots[slot]}).size() > CasesOf({before}).size())
      return true;
  }
  return false;
}

}  // namespace stillframe::capture
