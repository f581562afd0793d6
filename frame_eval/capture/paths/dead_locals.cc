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

using core::AbstractValue;
using core::Context;
using core::State;

// Whether the local still holds the value that it had on entry to the region.
bool IsOnEntry(const Context& context, const State& state, int slot) {
  const AbstractValue* value = state.frame().slots[slot];
  return value->form == Form::kUntouched ||
         (state.frame_state.frames.size() == 1 && context.entry.function == nullptr &&
          value->input >= 0 && value == context.entry.arguments[slot]);
}

// Whether a local that nothing reads still has to keep its object alive.
bool KeepsObjectAlive(Context& context, const State& state, int slot) {
  if (!PolicyFor(context.request, state.frame_state).is_observable || !state.frame().can_be_real())
    return false;
  const AbstractValue* value = state.frame().slots[slot];
  if (!IsOnEntry(context, state, slot))
    return (value->is_real() || value->form == Form::kUnion) && core::HoldsObject(value);
  if (value->is_scalar()) return false;
  PyObject* object = context.inputs.frame()[slot];
  const bool is_data = object == nullptr || IsAtom(object) || PyArray_CheckExact(object);
  return !is_data || !context.inputs.TryToReleaseSlot(
                         {.slot = slot, .is_in_loop = state.frame_state.IsInLoop()});
}

// Gives the local a form that can be tagged, if it has one.
void MakeTaggable(Context& context, State& state, int slot) {
  const auto local = [&]() -> const AbstractValue*& { return state.frame().slots[slot]; };
  if (CanBeTagged(local())) return;
  if (IsOnEntry(context, state, slot)) {
    local() = context.values.Untouched();
  } else if (!local()->is_real() && !local()->is_array()) {
    if (!CanBeReal(local()) || !context.policy.can_use_real_objects) return;
    EmitBetweenInstructions(context, state, [&](core::FrameState& frame_state) {
      const AbstractValue*& value = frame_state.frames.back().slots[slot];
      value = context.objects.Materialize(value);
    });
  }
  const AbstractValue* only =
      local()->is_array() && !local()->items.empty() ? local()->items[0] : local();
  if (only->form == Form::kObject) {
    only = context.values.Make({Form::kObject, only->ir_value});
  } else if (only->is_array()) {
    only = context.values.Make({.form = Form::kArray,
                                .ir_value = only->ir_value,
                                .writeable = true,
                                .is_locked = only->is_locked});
  }
  local() = context.values.Make(
      {.form = Form::kUnion, .ir_value = context.builder.Int(0), .items = {only}});
}

void Reconcile(Context& context, State& state, int slot) {
  if (context.locals.MayBeRead(state.frame(), slot) || KeepsObjectAlive(context, state, slot)) {
    MakeTaggable(context, state, slot);
  } else {
    context.locals.Forget(state.frame(), slot);
  }
}

}  // namespace

void ReconcileDeadLocals(Context& context, core::States& states) {
  for (State& own : states) {
    const int position = own.frame().position;
    auto here = states | std::views::filter([position](const State& state) {
                  return state.frame().position == position;
                });
    if (&here.front() != &own) continue;
    for (int slot = 0; slot < own.frame().local_count(); ++slot) {
      if (own.frame().bytecode().IsLive(position, slot)) continue;
      const AbstractValue* first = own.frame().slots[slot];
      const bool may_be_read = context.locals.MayBeRead(own.frame(), slot);
      const auto agrees = [&](const State& state) {
        const AbstractValue* value = state.frame().slots[slot];
        return value == first ||
               (may_be_read && !first->has_virtual_identity() && SameType(first, value));
      };
      if (std::ranges::all_of(here, agrees)) continue;
      for (State& state : here) Reconcile(context, state, slot);
    }
  }
}

void ReconcileDeadLocalsOfLoop(Context& context, State& state) {
  const cpython::Bytecode& bytecode = state.frame().bytecode();
  const int head = state.frame().position;
  for (int slot = 0; slot < state.frame().local_count(); ++slot) {
    if (bytecode.IsAssignedIn(head, bytecode.LoopEnd(head), slot) && !bytecode.IsLive(head, slot))
      Reconcile(context, state, slot);
  }
}

bool HasNewDeadCase(const core::Frame& head, const core::Frame& next) {
  for (int slot = 0; slot < head.local_count(); ++slot) {
    const AbstractValue* before = head.slots[slot];
    if (!head.bytecode().IsLive(head.position, slot) && CanBeTagged(before) &&
        CanBeTagged(next.slots[slot]) && AddsCase(before, next.slots[slot]))
      return true;
  }
  return false;
}

}  // namespace stillframe::capture
