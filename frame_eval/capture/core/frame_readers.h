// Finds the instructions at which unknown code may read a frame's locals, as `DataFrame.query` and
// numexpr do.
//
// A local that the function itself never reads again is normally forgotten, which lets a named
// temporary fuse. It has to be kept on the way to such an instruction. These instructions are known
// only when a capture has ended, so the capture is then repeated.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "frame_eval/capture/core/retry_hints.h"
#include "frame_eval/capture/core/state.h"

namespace stillframe::capture::core {

class FrameReaderSurvey {
 public:
  // Notes that the frame's instruction has been captured, so that what it calls is known.
  void NoteCaptured(const Frame& frame);
  // Notes that the region ends before the innermost frame's instruction.
  void NoteExit(const FrameState& frame_state, const Bailout& bailout);
  // Notes that the innermost frame calls a function that is not inlined.
  void NoteCall(const FrameState& frame_state, const CodeProfile* callee) {
    calls_.emplace_back(StackOf(frame_state), callee);
  }
  // Notes that the region guesses the class of an object. A miss can lead to uncaptured code.
  void NoteGuessedClass() { guesses_classes_ = true; }
  // Only a function in which a local has been forgotten can need another capture.
  void NoteForgottenLocal(const Frame& frame) { with_forgotten_locals_.insert(frame.profile); }

  // Adds the findings to the retry hints. Returns whether the capture has to be repeated.
  bool UpdateHints(RetryHints& hints) const;

 private:
  struct Place {
    const CodeProfile* profile;
    int position;
  };
  using Stack = std::vector<Place>;
  struct Exit {
    Stack stack;
    bool calls_unknown_code;
  };

  static Stack StackOf(const FrameState& frame_state);
  // The calls that were not captured, among the instructions that `starts` lead to.
  std::set<int> UnknownCallsFrom(const CodeProfile* profile, std::vector<int> starts) const;

  std::map<const CodeProfile*, std::vector<bool>> captured_;
  std::vector<Exit> exits_;
  std::vector<std::pair<Stack, const CodeProfile*>> calls_;
  std::set<const CodeProfile*> with_forgotten_locals_;
  bool guesses_classes_ = false;
};

// Spares a region that ends with this loop its second capture. If a call follows the loop, the
// locals have to be kept anyway, so every instruction of the function is taken to read them.
void ExpectFrameReaders(const CodeProfile& profile, int head, RetryHints& hints);

}  // namespace stillframe::capture::core
