#include "frame_eval/hook/argument_handover.h"

#include <utility>

namespace stillframe {
namespace {

thread_local ArgumentHandover* pending_handover = nullptr;
// The count over all threads, which spares most frames a thread-local access. The GIL guards it.
int pending_handovers = 0;

}  // namespace

ArgumentHandover::ArgumentHandover(PyObject* function, std::function<void()> release)
    : function_(function), release_(std::move(release)) {
  pending_handover = this;
  ++pending_handovers;
}

ArgumentHandover::~ArgumentHandover() {
  if (pending_handover == this) pending_handover = nullptr;
  if (release_) --pending_handovers;
}

void ArgumentHandover::NoteFrame(cpython::Frame frame) {
  if (pending_handovers == 0 || pending_handover == nullptr ||
      pending_handover->function_ != frame.function())
    return;
  ArgumentHandover& handover = *std::exchange(pending_handover, nullptr);
  --pending_handovers;
  handover.Disarm();
  std::exchange(handover.release_, nullptr)();
}

}  // namespace stillframe
