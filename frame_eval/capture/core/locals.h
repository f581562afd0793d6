// Decides which dead locals a frame state has to keep.
//
// Forgetting a local that is never read again keeps it out of snapshots, which lets a named
// temporary fuse. But it must stay if unknown code may read the frame (see frame_readers.h), or if
// it keeps a real object alive.
#pragma once

#include "frame_eval/capture/core/frame_readers.h"
#include "frame_eval/capture/core/request.h"

namespace stillframe::capture::core {

// Whether the value is, or contains, a real object whose lifetime may matter.
bool HoldsObject(const AbstractValue* value);

class LocalsPolicy {
 public:
  LocalsPolicy(const CapturePolicy& policy, const RetryHints& hints, AbstractValueFactory& values)
      : policy_(policy), hints_(hints), values_(values) {}

  // Whether the function, or unknown code that it calls, may read the slot from now on.
  bool MayBeRead(const Frame& frame, int slot) const;
  // Whether unknown code may read the slot from that position on.
  bool MayBeInspected(const Frame& frame, int position, int slot) const;
  // Unbinds a local that nothing will read.
  void Forget(Frame& frame, int slot);
  // Forgets the dead locals that cost something to keep. An array, for one, would have to be
  // stored.
  void ForgetDeadValues(FrameState& frame_state);
  // Whether the operands and the live variables together hold more than one reference to `value`.
  // Only then can the program observe its identity after the operation.
  bool IsShared(const AbstractValue* value, const FrameState& frame_state,
                const AbstractValues& operands) const;

  FrameReaderSurvey survey;

 private:
  const CapturePolicy& policy_;
  const RetryHints& hints_;
  AbstractValueFactory& values_;
};

}  // namespace stillframe::capture::core
