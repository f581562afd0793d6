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

// One version of a Python function that the region calls instead of inlining it.
struct CalledFunction {
  // The frame of its first call. The numbers and the `kObject`s in it stand for the arguments that
  // each call passes. Any other value is the same in all calls.
  Frame frame;
  ValueClass result;
  int number;  // See codegen/ir/functions.h.
};

// Where the paths that are being captured have begun.
struct Entry {
  CodeProfile* root = nullptr;  // The code that the region starts in.
  // Null in the region's own code, whose outermost frame is the real one.
  const CalledFunction* function = nullptr;
  // The slots of the real frame on entry. It is empty in a function that is called.
  AbstractValues arguments;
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
  Entry entry;
  std::deque<CalledFunction> functions;
  // The result of the first `return` that was captured in each function. It predicts the others.
  std::map<const CodeProfile*, const AbstractValue*> first_results;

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
