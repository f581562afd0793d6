// Decides which locals a machine has to keep, beyond those that its functions will read.
#pragma once

#include "frame_eval/capture/core/frame_readers.h"

namespace stillframe::trace {

// Whether the term is, or contains, a real object whose lifetime may matter.
bool HoldsObject(const Term* term);

class LocalsPolicy {
 public:
  LocalsPolicy(const Lessons& lessons, TermFactory& terms) : lessons_(lessons), terms_(terms) {}

  // Whether the function, or unknown code that it calls, may read the slot from now on.
  bool MayBeRead(const Frame& frame, int slot) const;
  // Unbinds a local that nothing will read.
  void Forget(Frame& frame, int slot);
  // Forgets those whose values would cost something to keep. An array would have to be stored.
  void ForgetDeadValues(Machine& machine);
  // Whether anything may read `term` again, other than through the first place where it is met in
  // `operands`.
  bool IsShared(const Term* term, const Machine& machine, const Terms& operands) const;

  FrameReaderSurvey survey;

 private:
  const Lessons& lessons_;
  TermFactory& terms_;
};

}  // namespace stillframe::trace
