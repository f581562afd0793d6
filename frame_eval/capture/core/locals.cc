#include "frame_eval/capture/core/locals.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "runtime/tuning.h"

namespace stillframe::capture::core {
namespace {

// Whether the array is on the frame's stack or in a callee. Its variable is then kept: the array is
// in use anyway, and NumPy would not reuse it as a temporary while a variable holds it.
bool IsBeingPassed(const AbstractValue* array, const FrameState& frame_state, const Frame& frame) {
  const auto holds_it = [&](const Frame& any) {
    const int first = &any == &frame ? frame.local_count() : 0;
    return std::find(any.slots.begin() + first, any.slots.end(), array) != any.slots.end();
  };
  return std::any_of(&frame, &frame_state.frames.back() + 1, holds_it);
}

}  // namespace

bool HoldsObject(const AbstractValue* value) {
  if (value->form == Form::kInput || value->form == Form::kObject)
    return TypeOf(value) != &PyUnicode_Type;
  const bool is_container =
      value->form == Form::kUnion || value->form == Form::kTuple || value->has_identity();
  return value->form == Form::kUntouched ||
         (is_container && std::ranges::any_of(value->items, HoldsObject));
}

bool LocalsPolicy::MayBeRead(const Frame& frame, int slot) const {
  return frame.bytecode().IsLive(frame.position, slot) ||
         MayBeInspected(frame, frame.position, slot);
}

bool LocalsPolicy::MayBeInspected(const Frame& frame, int position, int slot) const {
  const auto readers = hints_.frame_readers.find(frame.profile);
  return readers != hints_.frame_readers.end() && frame.can_be_real() &&
         readers->second.liveness.Contains(position, slot);
}

void LocalsPolicy::Forget(Frame& frame, int slot) {
  if (std::exchange(frame.slots[slot], values_.Empty())->form != Form::kEmpty)
    survey.NoteForgottenLocal(frame);
}

void LocalsPolicy::ForgetDeadValues(FrameState& frame_state) {
  bool can_be_real = policy_.can_use_real_objects;
  for (Frame& frame : frame_state.frames) {
    can_be_real &= frame.can_be_real();
    const int count = frame.local_count();
    const bool keeps_numbers = can_be_real && count <= tuning::kMostLocalsToKeepNumbers;
    for (int slot = 0; slot < count; ++slot) {
      const AbstractValue* value = frame.slots[slot];
      const bool stays = value->input >= 0 || HoldsObject(value) ||
                         (keeps_numbers && value->is_scalar()) ||
                         (value->is_array() && IsBeingPassed(value, frame_state, frame));
      if (!stays && !MayBeRead(frame, slot)) Forget(frame, slot);
    }
  }
  frame_state.DropUnreachableCells();
}

bool LocalsPolicy::IsShared(const AbstractValue* value, const FrameState& frame_state,
                            const AbstractValues& operands) const {
  AbstractValues pending = operands;
  for (const Frame& frame : frame_state.frames) {
    pending.push_back(frame.function);
    for (int slot = 0, locals = frame.local_count(); slot < std::ssize(frame.slots); ++slot) {
      if (slot >= locals || MayBeRead(frame, slot)) pending.push_back(frame.slots[slot]);
    }
  }
  for (const auto& [number, contents] : frame_state.cells) pending.push_back(contents);
  pending.insert(pending.end(), frame_state.writes.begin(), frame_state.writes.end());

  int references = 0;
  absl::flat_hash_set<const AbstractValue*> visited;
  while (!pending.empty() && references < 2) {
    const AbstractValue* next = pending.back();
    pending.pop_back();
    references += next == value ? 1 : 0;
    if (!next->items.empty() && visited.insert(next).second)
      pending.insert(pending.end(), next->items.begin(), next->items.end());
  }
  return references >= 2;
}

}  // namespace stillframe::capture::core
