// Releases a caller's references to its arguments as soon as the callee's frame has its own.
//
// When one Python function calls another, CPython moves the arguments into the callee's frame, so a
// temporary dies as soon as the callee drops it. A call through C, such as a decorated one, only
// lends them, and the caller's references would keep them alive until the call returns.
#pragma once

#include <functional>

#include "frame_eval/hook/frame_hook.h"

namespace stillframe {

// This is an interceptor only to keep the hook installed, and takes no frames. Since the hook asks
// the innermost interceptor alone, it must be made before any other for the same call.
class ArgumentHandover final : public FrameInterceptor {
 public:
  // `release` drops the caller's references. It is called when the next frame of `function` starts.
  ArgumentHandover(PyObject* function, std::function<void()> release);
  ~ArgumentHandover() override;

  // The hook calls this for every frame that it sees.
  static void NoteFrame(cpython::Frame frame);

 private:
  bool Wants(PyCodeObject* /*code*/) const override { return false; }
  PyObject* Run(cpython::Frame frame) override { return RunInCPython(frame); }

  PyObject* function_;
  std::function<void()> release_;
};

}  // namespace stillframe
