// Defines the state that all the activations of one call share; see activation.h.
#pragma once

#include "frame_eval/cpython/frame.h"
#include "frame_eval/dispatch/slow_path.h"
#include "frame_eval/feedback/profile.h"
#include "frame_eval/support/options.h"
#include "frame_eval/tiering/watch.h"

namespace stillframe {

// For tests. Sets whether code that gains nothing from compilation is left to CPython.
inline bool retires = true;

// It also serves for a loop that is entered in a frame which CPython has begun.
struct CallRecord {
  CallRecord(cpython::Frame frame, const CodeProfile& profile, const Options& given, Stats& counts,
             Watch* accelerated);

  bool is_sampled() const { return options.code_options.origin == Origin::kSampled; }

  const Options& options;
  Stats& stats;
  Watch* watch;  // Null for a decorated function.
  // The function that was called. It decides which callees are foreign, and so left to CPython.
  const CodeProfile& root;
  // Another tool's frame hook at the start of the call, kept in order to notice a change.
  cpython::FrameEvaluator other_hook;
  // Whether the call may be left to CPython just because that needs less memory,
  bool may_give_up;
  // and whether it may because that is faster.
  bool is_compared;

  // The loop or the function that is on trial, and the run that times it.
  Site* site = nullptr;
  TimedRun* timed = nullptr;
  bool is_stopped = false;  // That run has ended, and the frames inside it go to CPython.
  // How many exits, steps and operations without a fast path there have been.
  int64_t host_events = 0;

  SlowPath slow_path;

  // The steps until the next region follow a frequent exit, and gather feedback.
  bool follows_frequent_exit = false;

  bool has_computed = false;  // Compiled code has done arithmetic, a loop or a library call.
  bool has_looped = false;    // A region with a loop has run.
  bool has_deoptimized = false;
  // Once this is set, each frame goes to CPython at its next resumable instruction.
  bool has_given_up = false;
  bool has_used_pool = false;
};

// Whether code with these options is ever left to CPython for being slower. The results of
// `fastmath` differ between the two, so a decorated function that has it would not be repeatable.
bool IsCompared(const Options& options);

// A decorated call whose frame CPython is running, because one of its loops has lost a trial or is
// being timed. The sampler finds it by the frame, and has it entered again; see hot_code.h.
struct HandedBackCall {
  CallRecord& call;
  Site* site;  // That loop, or null if the frame is no longer wanted.
};

}  // namespace stillframe
