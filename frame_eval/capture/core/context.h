// Gathers the parts that one attempt at a capture works with.
//
// Every function that captures an instruction or a call takes a `Context`. It has almost no
// behaviour of its own: each member does one job, and uses only the members that stand before it,
// except for `objects`, which uses them all.
#pragma once

#include "absl/functional/function_ref.h"
#include "frame_eval/capture/core/deopt_builder.h"
#include "frame_eval/capture/core/input_reader.h"
#include "frame_eval/capture/core/real_objects.h"

namespace stillframe::capture::core {

using ProfileFinder = absl::FunctionRef<CodeProfile&(PyCodeObject*)>;

// What a recursive call needs to know of the region that it is in.
struct RegionEntry {
  bool starts_function = false;
  // The locals on entry.
  AbstractValues arguments;
  // The result of the first `return` that was captured. It predicts that of a recursive call.
  const AbstractValue* first_result = nullptr;
};

class Context {
 public:
  Context(const FrameView& frame, const CaptureRequest& request, RetryHints& hints,
          ProfileFinder find_profile, InputReader::KnownTest is_known);

  // Starts an instruction on this state.
  void Begin(State state);
  // Returns the paths that the instruction has forked, followed by the state after the instruction.
  States End() { return path.End(); }
  // Ends the path with an exit before the instruction, and returns only the forked paths.
  States Abandon(const Bailout& bailout);
  CapturedRegion Finish();

 private:
  CapturedRegion region_;

 public:
  const CaptureRequest& request;
  // The policy for the present instruction. Between instructions, only the fields that follow from
  // the request alone are reliable; `PolicyFor` gives the others.
  CapturePolicy policy;
  RetryHints& hints;
  ProfileFinder find_profile;
  RegionEntry entry;

  ir::Builder builder;
  AbstractValueFactory values;
  InputReader inputs;
  LocalsPolicy locals;
  HeapState heap;
  CurrentPath path;
  GraphBuilder graph;
  DeoptPoints deopt_points;
  DeoptBuilder deopt;
  RealObjects objects;
};

}  // namespace stillframe::capture::core
