// Decides whether a region may overwrite or pop a reference that exists on entry.
//
// Compiled code releases such a reference later than Python would. That is allowed only if the
// program cannot notice it, as it could through a finaliser; see guards/lifetimes.h.
#include <algorithm>

#include "frame_eval/capture/core/input_reader.h"
#include "frame_eval/guards/lifetimes.h"

namespace stillframe::capture::core {

bool InputReader::TryToRelease(const Reference& reference) {
  plan_.references.push_back(reference);
  const auto count_kept = [this](PyObject* object) { return values_.CountKept(object); };
  if (!IsLateReleaseNoticeable(plan_.references, frame_, loaded_, count_kept)) return true;
  plan_.references.pop_back();
  if (reference.slot < 0) retained_variables_.push_back(reference);
  return false;
}

bool InputReader::TryToReleaseSlot(const Reference& reference) {
  const int slot = reference.slot;
  if (std::ranges::count(plan_.references, slot, &Reference::slot) != 0) return true;
  if (!hints_.retained_slots.contains(slot) && TryToRelease(reference)) return true;
  hints_.retained_slots.insert(slot);
  return false;
}

bool InputReader::TryToReleaseVariable(const Source& source, bool is_in_loop) {
  const auto [entry, is_new] =
      released_variables_.try_emplace({source.kind, source.parent, source.key.get()});
  if (!is_new) return entry->second;
  const auto read = read_.find({source.kind, source.parent, 0, source.key.get()});
  const bool is_read = read != read_.end() && read->second.value->input >= 0;
  return entry->second =
             TryToRelease({.input = is_read ? read->second.input
                                            : Add(source, Fetch(source, frame_, loaded_), {}),
                           .is_in_loop = is_in_loop});
}

bool InputReader::HasFinalizersInFrame() const {
  TrialRelease trial;
  const auto borrowed = [this](PyObject* object) {
    return values_.CountKept(object) + loaded_.objects.Count(object);
  };
  for (int slot = 0; slot < frame_.size(); ++slot) trial.Release(frame_[slot], borrowed);
  return trial.may_run_code();
}

}  // namespace stillframe::capture::core
