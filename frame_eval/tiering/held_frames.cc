#include "frame_eval/tiering/held_frames.h"

#include <algorithm>
#include <ranges>
#include <vector>

namespace stillframe {
namespace {

std::vector<HeldFrame>& held_frames = *new std::vector<HeldFrame>;

}  // namespace

HeldFrameScope::HeldFrameScope(cpython::Frame frame, HandedBackCall* handed_back) : frame_(frame) {
  held_frames.push_back({frame, handed_back});
}

HeldFrameScope::~HeldFrameScope() {
  if (const HeldFrame* entry = FindHeldFrame(frame_))
    held_frames.erase(held_frames.begin() + (entry - held_frames.data()));
}

const HeldFrame* FindHeldFrame(cpython::Frame frame) {
  const auto latest_first = std::views::reverse(held_frames);
  const auto found = std::ranges::find(latest_first, frame, &HeldFrame::frame);
  return found != latest_first.end() ? &*found : nullptr;
}

bool HasHandedBackFrames() {
  return std::ranges::any_of(held_frames,
                             [](const HeldFrame& held) { return held.handed_back != nullptr; });
}

void ForgetFramesOfOtherThreads() {
  std::erase_if(held_frames,
                [](const HeldFrame& held) { return held.frame.thread() != PyThreadState_Get(); });
}

}  // namespace stillframe
