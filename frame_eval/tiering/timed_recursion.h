// Applies the comparison of comparison.h to a recursive function with no decorator.
//
// Sampling finds such a function at any depth, and its calls there can differ in length by any
// factor. So the recursion is timed as a loop is, with each call at any depth as one iteration.
#pragma once

#include <optional>

#include "frame_eval/tiering/timed_run.h"

namespace stillframe {

class TimedRecursion {
 public:
  // Counts an intercepted call, and returns the run whose side it is to take. Compiled code counts
  // its own calls on that run, which stays at the same address until `End`.
  TimedRun& CountCall(Comparison& comparison);
  // Notes that some calls have run without being counted, so that the present lap is void.
  void Interrupt() { is_interrupted_ = true; }
  // Books the last lap, once the outermost intercepted call has returned.
  void End();

 private:
  std::optional<TimedRun> run_;
  bool is_interrupted_ = false;
};

}  // namespace stillframe
