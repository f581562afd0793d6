// When CPython calls a Python function, the arguments move into the callee's frame, so a temporary
// dies as soon as the callee lets go of it. A call through C only lends them, and the caller's
// references would keep them alive until it returns. This releases those once the frame has its
// own.
#pragma once

#include <functional>

#include "frame_eval/hook/frame_hook.h"

namespace stillframe {

// It must be made before any other interceptor for the same call.
class ArgumentHandover final : public FrameInterceptor {
 public:
  // `release` lets go of the caller's references, when the next frame of `function` starts.
  ArgumentHandover(PyObject* function, std::function<void()> release);
  ~ArgumentHandover() override;

  // For the hook.
  static void NoteFrame(cpython::Frame frame);

 private:
  bool Wants(PyCodeObject* /*code*/) const override { return false; }
  PyObject* Run(cpython::Frame frame) override { return RunInCPython(frame); }

  PyObject* function_;
  std::function<void()> release_;
};

}  // namespace stillframe
