// The PEP 523 hook. It is installed only while some thread expects a frame: left in place, it would
// slow every Python call and make deep recursion use the C stack.
#pragma once

#include "frame_eval/cpython/frame.h"

namespace stillframe {

// While one is alive, the new frames of this thread that it wants go to it instead of to the
// interpreter. They nest, and the innermost alone is asked.
class FrameInterceptor {
 public:
  FrameInterceptor();
  FrameInterceptor(const FrameInterceptor&) = delete;
  FrameInterceptor& operator=(const FrameInterceptor&) = delete;
  virtual ~FrameInterceptor();

  // Runs a frame as if there were no hook of ours.
  static PyObject* RunInCPython(cpython::Frame frame);

  // Whether the next frame of this code is going to be taken.
  static bool Expects(PyCodeObject* code);

  // Whether new frames come to our hook before any other.
  static bool IsInstalled();

  // Someone else's hook, or null.
  static cpython::FrameEvaluator OtherHook(PyThreadState* thread);

 protected:
  virtual bool Wants(PyCodeObject* code) const = 0;
  virtual PyObject* Run(cpython::Frame frame) = 0;

  void Arm();
  void Disarm();

 private:
  static PyObject* Hook(PyThreadState* thread, cpython::RawFrame* raw, int throwing);

  PyThreadState* thread_;
  FrameInterceptor* outer_;
  bool armed_ = false;
};

// Leaves the next frame of `code` to the interpreter. The hook has to see the frame of a diverted
// function all the same; see `CallUndiverted`.
class PlainFrame final : public FrameInterceptor {
 public:
  explicit PlainFrame(PyCodeObject* code) : code_(code) {}

 private:
  bool Wants(PyCodeObject* code) const override { return code == code_; }

  PyObject* Run(cpython::Frame frame) override {
    Disarm();
    return RunInCPython(frame);
  }

  PyCodeObject* code_;
};

}  // namespace stillframe
