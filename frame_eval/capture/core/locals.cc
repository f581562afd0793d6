#include "frame_eval/capture/core/locals.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace stillframe::trace {
namespace {

// A dead number costs only its place in snapshots, and a traceback is more useful with it. In a
// function with more locals than this, the snapshots would grow with the square of its length.
constexpr int kMostLocalsToKeepNumbers = 32;

// Whether the array is on the frame's stack or in a callee. It is in use anyway, and NumPy would
// not take it for a temporary while a variable holds it.
bool IsBeingPassed(const Term* array, const Machine& machine, const Frame& frame) {
  const auto holds_it = [&](const Frame& any) {
    const int first = &any == &frame ? frame.local_count() : 0;
    return std::find(any.slots.begin() + first, any.slots.end(), array) != any.slots.end();
  };
  return std::any_of(&frame, &machine.frames.back() + 1, holds_it);
}

}  // namespace

bool HoldsObject(const Term* term) {
  if (term->form == Form::kInput || term->form == Form::kObject)
    return TypeOf(term) != &PyUnicode_Type;
  const bool is_container =
      term->form == Form::kEither || (term->form >= Form::kTuple && term->form <= Form::kInstance);
  return term->form == Form::kUntouched ||
         (is_container && std::ranges::any_of(term->items, HoldsObject));
}

bool LocalsPolicy::MayBeRead(const Frame& frame, int slot) const {
  if (frame.bytecode().IsLive(frame.position, slot)) return true;
  const auto readers = lessons_.frame_readers.find(frame.profile);
  return readers != lessons_.frame_readers.end() && frame.can_be_real() &&
         readers->second.liveness.Contains(frame.position, slot);
}

void LocalsPolicy::Forget(Frame& frame, int slot) {
  if (std::exchange(frame.slots[slot], terms_.Empty())->form != Form::kEmpty)
    survey.NoteForgottenLocal(frame);
}

void LocalsPolicy::ForgetDeadValues(Machine& machine) {
  bool can_be_real = !lessons_.avoids_objects();
  for (Frame& frame : machine.frames) {
    can_be_real &= frame.can_be_real();
    const int count = frame.local_count();
    const bool keeps_numbers = can_be_real && count <= kMostLocalsToKeepNumbers;
    for (int slot = 0; slot < count; ++slot) {
      const Term* term = frame.slots[slot];
      const bool stays = term->input >= 0 || HoldsObject(term) ||
                         (keeps_numbers && term->is_scalar()) ||
                         (term->is_array() && IsBeingPassed(term, machine, frame));
      if (!stays && !MayBeRead(frame, slot)) Forget(frame, slot);
    }
  }
  machine.DropUnreachableCells();
}

bool LocalsPolicy::IsShared(const Term* term, const Machine& machine, const Terms& operands) const {
  Terms pending = operands;
  for (const Frame& frame : machine.frames) {
    pending.push_back(frame.function);
    for (int slot = 0, locals = frame.local_count(); slot < std::ssize(frame.slots); ++slot) {
      if (slot >= locals || MayBeRead(frame, slot)) pending.push_back(frame.slots[slot]);
    }
  }
  for (const auto& [number, contents] : machine.cells) pending.push_back(contents);
  pending.insert(pending.end(), machine.writes.begin(), machine.writes.end());

  int references = 0;
  absl::flat_hash_set<const Term*> visited;
  while (!pending.empty() && references < 2) {
    const Term* next = pending.back();
    pending.pop_back();
    references += next == term ? 1 : 0;
    if (!next->items.empty() && visited.insert(next).second)
      pending.insert(pending.end(), next->items.begin(), next->items.end());
  }
  return references >= 2;
}

}  // namespace stillframe::trace
