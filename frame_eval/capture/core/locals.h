// Decides which locals a machine has to keep, beyond those that its functions will read.
#pragma once

#include "frame_eval/capture/core/frame_readers.h"
#include "frame_eval/capture/core/request.h"

namespace stillframe::capture::core {

// Whether the term is, or contains, a real object whose lifetime may matter.
bool HoldsObject(const AbstractValue* value);

class LocalsPolicy {
 public:
  LocalsPolicy(const CapturePolicy& policy, const RetryHints& hints, AbstractValueFactory& values)
      : policy_(policy), hints_(hints), values_(values) {}

  // Whether the function, or unknown code that it calls, may read the slot from now on.
  bool MayBeRead(const Frame& frame, int slot) const;
  // Unbinds a local that nothing will read.
  void Forget(Frame& frame, int slot);
  // Forgets those whose values would cost something to keep. An array would have to be stored.
  void ForgetDeadValues(FrameState& frame_state);
  // Whether anything may read `value` again, other than through the first place where it is met in
  // `operands`.
  bool IsShared(const AbstractValue* value, const FrameState& frame_state,
                const AbstractValues& operands) const;

  FrameReaderSurvey survey;

 private:
  const CapturePolicy& policy_;
  const RetryHints& hints_;
  AbstractValueFactory& values_;
};

}  // namespace stillframe::capture::core
