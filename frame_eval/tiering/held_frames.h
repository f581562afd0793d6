// Lists the frames that belong to a call which we are running, so that the sampler knows them.
//
// Such a frame is either in our hands, or has been handed back to CPython by a decorated call that
// may want it again. The GIL guards the list.
#pragma once

#include "frame_eval/cpython/frame.h"

namespace stillframe {

struct HandedBackCall;

struct HeldFrame {
  cpython::Frame frame;
  HandedBackCall* handed_back;  // It is null while the frame is in our hands.
};

// The frame is listed for as long as this lives.
class HeldFrameScope {
 public:
  explicit HeldFrameScope(cpython::Frame frame, HandedBackCall* handed_back = nullptr);
  HeldFrameScope(const HeldFrameScope&) = delete;
  HeldFrameScope& operator=(const HeldFrameScope&) = delete;
  ~HeldFrameScope();

 private:
  cpython::Frame frame_;
};

// Returns the frame's latest entry, or null. It is valid until the list changes.
const HeldFrame* FindHeldFrame(cpython::Frame frame);
bool HasHandedBackFrames();
// For a child of `fork`.
void ForgetFramesOfOtherThreads();

}  // namespace stillframe
