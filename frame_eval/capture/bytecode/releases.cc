// Ends a region where it would release the last reference to an object whose death the program can
// notice; see guards/lifetimes.h. This is for the references that exist on entry: the frame's
// slots, and the old values of variables. Operations on real objects check their own as they run.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

core::Bailout ReleaseBailout() {
  return {.cause = Reason::kObjectMayDie, .leaves_frame_alone = true};
}

bool HoldsStartedGenerator(const AbstractValue* value) {
  return value->suspended != nullptr || std::ranges::any_of(value->items, HoldsStartedGenerator);
}

// The first of the outermost frame's slots that the instruction has passed to a special method and
// also kept on the stack. If there is none, this is the number of slots.
size_t FirstLentSlot(const core::FrameState& before, const core::FrameState& after) {
  const bool has_called = before.frames.size() == 1 && after.frames.size() > 1;
  return after.frames[0].slots.size() - (has_called ? KeptOperands(after.frames[1].use) : 0);
}

}  // namespace

// An inlined generator drops its references where no check can stop it. So a suspended generator is
// taken apart only if a guard shows that releasing it late makes no difference.
const AbstractValue* ReadStackSlot(Context& context, int slot) {
  const AbstractValue* input = context.inputs.Read({Source::Kind::kSlot, -1, slot});
  const AbstractValue* parts = TakeIteratorApart(context, input);
  if (!HoldsStartedGenerator(parts) ||
      context.inputs.TryToReleaseSlot(
          {.slot = slot, .has_inlined_generators = true, .is_in_loop = true}))
    return parts;
  return input;
}

void CheckReleases(Context& context) {
  const core::FrameState& before = context.path.before().frame_state;
  const core::FrameState& after = context.path.state().frame_state;
  if (before.frames.size() > 1 || !context.policy.has_python_frame) return;
  const AbstractValues& old_slots = before.frames[0].slots;
  const AbstractValues& new_slots = after.frames[0].slots;
  if (before.frames[0].instruction().opcode == cpython::Opcode::kReturn) return;
  // A loop replaces the abstract value of its iterator on each iteration, but releases no object.
  const bool is_loop = before.frames[0].instruction().opcode == cpython::Opcode::kForNext;
  if (is_loop && (new_slots.size() >= old_slots.size() || context.heap.HasChangedObjects())) return;
  const size_t first_lent = FirstLentSlot(before, after);
  for (size_t slot = 0; slot < std::min(old_slots.size(), context.entry.arguments.size()); ++slot) {
    const AbstractValue* on_entry = context.entry.arguments[slot];
    if (on_entry->form == Form::kEmpty || on_entry->is_scalar() ||
        on_entry->form == Form::kRangeIterator)
      continue;
    if (slot < first_lent && new_slots[slot] == old_slots[slot]) continue;
    if (context.inputs.TryToReleaseSlot(
            {.slot = static_cast<int>(slot), .is_in_loop = !is_loop && before.IsInLoop()}))
      continue;
    // Only this path has to leave. But if the instruction has already had an effect, capture must
    // restart and bail out before it.
    if (is_loop || context.path.state().deopt_point != nullptr) throw ReleaseBailout();
    context.deopt_points.BailOutInFrame(0, ReleaseBailout());
  }
}

bool MayReleaseIterator(Context& context) {
  const core::Frame& frame = context.path.frame();
  const int slot = static_cast<int>(frame.slots.size()) - frame.instruction().argument;
  return context.path.state().frame_state.frames.size() > 1 || !context.policy.has_python_frame ||
         slot >= std::ssize(context.entry.arguments) ||
         context.inputs.TryToReleaseSlot({.slot = slot, .is_in_loop = true});
}

void CheckReleaseOfVariable(Context& context, const Source& variable) {
  if (!context.policy.needs_virtual_objects &&
      !context.inputs.TryToReleaseVariable(variable, context.path.state().frame_state.IsInLoop()))
    throw ReleaseBailout();
}

// Finalisers run in the order of the locals. So if a local has been given an object and there may
// be finalisers, the locals are written to the real frame and the interpreter returns.
void CheckReleaseOfFrame(Context& context) {
  // Unknown code may also have kept the frame itself, which must then have its final locals.
  if (context.heap.first_unexposed.has_value())
    throw core::Bailout{.cause = Reason::kReturnAfterUnknownCode, .leaves_frame_alone = true};
  const core::Frame& frame = context.path.frame();
  for (int slot = 0; slot < frame.local_count(); ++slot) {
    if (frame.slots[slot] == context.entry.arguments[slot] || !core::HoldsObject(frame.slots[slot]))
      continue;
    if (context.inputs.HasFinalizersInFrame()) throw ReleaseBailout();
    return;
  }
}

}  // namespace stillframe::capture
