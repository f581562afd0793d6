// Takes frames from CPython, after it has bound their arguments, through the PEP 523 hook.
//
// The hook is installed only while some thread expects a frame. Left in place, it would slow every
// Python call and make deep recursion use the C stack.
#pragma once

#include "frame_eval/cpython/frame.h"

namespace stillframe {

// While an interceptor is alive and armed, this thread's new frames go to it, if it wants them, and
// not to CPython. Interceptors nest, and only the innermost is asked.
class FrameInterceptor {
 public:
  FrameInterceptor();
  FrameInterceptor(const FrameInterceptor&) = delete;
  FrameInterceptor& operator=(const FrameInterceptor&) = delete;
  virtual ~FrameInterceptor();

  // Runs a frame as if there were no hook of ours.
  static PyObject* RunInCPython(cpython::Frame frame);

  // Whether this thread's innermost interceptor will take the next frame of this code.
  static bool Expects(PyCodeObject* code);

  // Whether new frames come to our hook before any other.
  static bool IsInstalled();

  // Returns the frame hook of another tool, or null if there is none.
  static cpython::FrameEvaluator OtherHook(PyThreadState* thread);

 protected:
  virtual bool Wants(PyCodeObject* code) const = 0;
  // It gets either the frames of generators that are resumed, or only new frames.
  virtual bool WantsGenerator() const { return false; }
  // Takes over the frame, and must end it; see `cpython::Frame`.
  virtual PyObject* Run(cpython::Frame frame) = 0;

  // An interceptor starts armed. The hook is installed while any interceptor of any thread is.
  void Arm();
  void Disarm();

 private:
  static PyObject* Hook(PyThreadState* thread, cpython::RawFrame* raw, int throwing);

  PyThreadState* thread_;
  FrameInterceptor* outer_;
  bool armed_ = false;
};

// Has CPython run the next frame of `code`. A diverted function needs the hook even then, to give
// its frame the real code; see `cpython::CallUndiverted`.
class CPythonFrameInterceptor final : public FrameInterceptor {
 public:
  explicit CPythonFrameInterceptor(PyCodeObject* code) : code_(code) {}

 private:
  bool Wants(PyCodeObject* code) const override { return code == code_; }

  PyObject* Run(cpython::Frame frame) override {
    Disarm();
    return RunInCPython(frame);
  }

  PyCodeObject* code_;
};

}  // namespace stillframe
