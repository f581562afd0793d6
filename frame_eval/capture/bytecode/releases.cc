// Ends a region where it would release the last reference to an object whose death the program can
// notice; see guards/lifetimes.h. This is for the references that exist on entry: the frame's
// slots, and the old values of variables. Operations on real objects check their own as they run.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

trace::Stop ReleaseStop() {
  return {.kind = ir::ExitKind::kStep,
          .reason = "an object with a finaliser, or a large one, may die",
          .leaves_frame_alone = true};
}

bool HoldsStartedGenerator(const Term* term) {
  return term->suspended != nullptr || std::ranges::any_of(term->items, HoldsStartedGenerator);
}

// The first of the outermost frame's slots that the instruction has passed to a method, and put
// back.
size_t FirstLentSlot(const trace::Machine& before, const trace::Machine& after) {
  const bool has_called = before.frames.size() == 1 && after.frames.size() > 1;
  return after.frames[0].slots.size() - (has_called ? KeptOperands(after.frames[1].use) : 0);
}

}  // namespace

// The frame of a generator that is taken apart drops its references where no check could stop it.
const Term* ReadStackSlot(Tracer& tracer, int slot) {
  const Term* input = tracer.inputs.Read({Source::Kind::kSlot, -1, slot});
  const Term* parts = TakeIteratorApart(tracer, input);
  if (!HoldsStartedGenerator(parts) ||
      tracer.inputs.TryToReleaseSlot(
          {.slot = slot, .has_inlined_generators = true, .is_in_loop = true}))
    return parts;
  return input;
}

void CheckReleases(Tracer& tracer) {
  const trace::Machine& before = tracer.state_before().machine;
  const trace::Machine& after = tracer.state().machine;
  if (before.frames.size() > 1 || tracer.lessons.exports.has_value()) return;
  const Terms& old_slots = before.frames[0].slots;
  const Terms& new_slots = after.frames[0].slots;
  if (before.frames[0].instruction().opcode == cpython::Opcode::kReturn) return;
  // A loop replaces the term of its iterator on each trip, and it is still the same object.
  const bool is_loop = before.frames[0].instruction().opcode == cpython::Opcode::kForNext;
  if (is_loop && (new_slots.size() >= old_slots.size() || tracer.HasChangedObjects())) return;
  const size_t first_lent = FirstLentSlot(before, after);
  for (size_t slot = 0; slot < std::min(old_slots.size(), tracer.arguments.size()); ++slot) {
    const Term* on_entry = tracer.arguments[slot];
    if (on_entry->form == Form::kEmpty || on_entry->is_scalar() ||
        on_entry->form == Form::kRangeIterator)
      continue;
    if (slot < first_lent && new_slots[slot] == old_slots[slot]) continue;
    if (tracer.inputs.TryToReleaseSlot(
            {.slot = static_cast<int>(slot), .is_in_loop = !is_loop && before.IsInLoop()}))
      continue;
    // Only this path has to leave, unless the instruction has had an effect already.
    if (is_loop || tracer.state().checkpoint != nullptr) throw ReleaseStop();
    tracer.StopInFrame(0, ReleaseStop());
  }
}

void CheckReleaseOfVariable(Tracer& tracer, const Source& variable) {
  if (!tracer.NeedsVirtualObjects() &&
      !tracer.inputs.TryToReleaseVariable(variable, tracer.state().machine.IsInLoop()))
    throw ReleaseStop();
}

// Finalisers run in the order of the locals, so those must be in the real frame.
void CheckReleaseOfFrame(Tracer& tracer) {
  const trace::Frame& frame = tracer.frame();
  for (int slot = 0; slot < frame.local_count(); ++slot) {
    if (frame.slots[slot] == tracer.arguments[slot] || !trace::HoldsObject(frame.slots[slot]))
      continue;
    if (tracer.inputs.HasFinalizersInFrame()) throw ReleaseStop();
    return;
  }
}

}  // namespace stillframe::capture
