// Where paths meet: after a branch, and at the head of a loop.
#pragma once

#include <vector>

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

bool SameType(const core::AbstractValue* first, const core::AbstractValue* second);

// Whether the two are at one place with values of the same types, so that one piece of code can
// serve both. With `tagging`, variables may differ where a tag can tell them apart.
bool SameTypes(core::Context& context, core::FrameState& first, core::FrameState& second,
               bool tagging);

// Joins states of the same types, or tags them to be. With a `scope`, even a single one is brought
// out to that region.
core::State Join(core::Context& context, core::States states, ir::Region* scope = nullptr);

// What may change as a loop goes round: among a machine's roots, and the items of its virtual
// objects.
struct Varying {
  std::vector<bool> roots;
  std::vector<bool> items = {};
};

// Tags a loop's entry so that it can also hold the states of later trips, and marks what they
// change. Returns false, with nothing done, if their types are too different.
bool Anticipate(core::Context& context, core::State& entry, core::States& later, Varying& varies);

// A loop, compiled for the types that it was entered with.
class LoopVersion {
 public:
  // Opens the loop at the state's cursor.
  LoopVersion(core::Context& context, core::State entry, Varying varies);

  const core::State& head() const { return head_; }
  void SetLocation(int location) { loop_->location = location; }

  // If only the values of some roots stand in the way, marks them in `must_vary`.
  bool Fits(core::Context& context, core::State& state, Varying& must_vary);
  // Ends the state's path with a jump to the head, if it fits.
  bool TryToContinue(core::Context& context, core::State& state, Varying& must_vary);

  // Tags the state's variables so that they can also hold what this version's do.
  void WidenWithTags(core::Context& context, core::State& state);

 private:
  ir::Node* loop_;
  core::State head_;
  Varying varies_;
  std::vector<size_t> kept_lengths_;  // The parameters for which constants stand.
};

}  // namespace stillframe::capture
