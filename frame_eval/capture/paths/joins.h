// Merges paths where they meet: after a branch, and at the head of a loop.
//
// Code is specialised on types, so only states with the same types can be merged. The values in
// which they differ become the results of a block or the parameters of a loop. The scheduler in
// capture.cc decides which states to merge, and makes a version of the code for each of the others.
#pragma once

#include <vector>

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

bool SameType(const core::AbstractValue* first, const core::AbstractValue* second);

// Whether the two are at one position and have the same types, so that one piece of code can serve
// both. With `tagging`, variables may differ in type if a tagged union can hold both.
bool SameTypes(core::Context& context, core::FrameState& first, core::FrameState& second,
               bool tagging);

// Merges states that satisfy `SameTypes`, and adds tags where they are needed. With a `scope`, the
// merged path continues in that enclosing `ir::Region`, even if there is only one state.
core::State Join(core::Context& context, core::States states, ir::Region* scope = nullptr);

// Marks the loop-carried values among a frame state's roots and the items of its virtual objects.
struct Varying {
  std::vector<bool> roots;
  std::vector<bool> items = {};
};

// Adds tags to a loop's entry state so that it can also hold the states of later iterations, and
// marks the values that those change. Returns false, with nothing done, if the types are too
// different.
bool WidenEntryForLaterIterations(core::Context& context, core::State& entry, core::States& later,
                                  Varying& varies);

// A loop, compiled for the types that it was entered with.
class LoopVersion {
 public:
  // Opens the loop at the state's cursor.
  LoopVersion(core::Context& context, core::State entry, Varying varies);

  const core::State& head() const { return head_; }
  void SetLocation(int location) { loop_->location = location; }

  // Whether the state can jump to this version's head. If its types match, the values that the next
  // version would have to carry are marked in `must_vary`.
  bool Fits(core::Context& context, core::State& state, Varying& must_vary);
  // Ends the state's path with a jump to the head, if it fits.
  bool TryToContinue(core::Context& context, core::State& state, Varying& must_vary);

  // Adds tags to the state's variables so that they can also hold the types at this version's head.
  void WidenWithTags(core::Context& context, core::State& state);

 private:
  ir::Node* loop_;
  core::State head_;
  Varying varies_;
  // The loop's parameters that are lengths of short axes, and that the body takes to be constant.
  std::vector<size_t> kept_lengths_;
};

}  // namespace stillframe::capture
