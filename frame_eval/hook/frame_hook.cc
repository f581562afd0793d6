#include "frame_eval/hook/frame_hook.h"

#include "frame_eval/hook/argument_handover.h"

namespace stillframe {
namespace {

// Binding arguments can release the GIL, so other threads' frames may reach the hook meanwhile.
thread_local FrameInterceptor* current_interceptor = nullptr;

// Both are guarded by the GIL.
int armed_count = 0;
cpython::FrameEvaluator previous_evaluator = nullptr;

}  // namespace

FrameInterceptor::FrameInterceptor()
    : thread_(PyThreadState_Get()), outer_(std::exchange(current_interceptor, this)) {
  Arm();
}

FrameInterceptor::~FrameInterceptor() {
  Disarm();
  current_interceptor = outer_;
}

void FrameInterceptor::Arm() {
  if (std::exchange(armed_, true)) return;
  ++armed_count;
  const cpython::FrameEvaluator installed = cpython::InstalledEvaluator(thread_);
  if (installed != Hook) previous_evaluator = installed;
  cpython::InstallEvaluator(thread_, Hook);
}

void FrameInterceptor::Disarm() {
  if (!std::exchange(armed_, false) || --armed_count > 0) return;
  if (cpython::InstalledEvaluator(thread_) == Hook) {
    cpython::InstallEvaluator(thread_, previous_evaluator);
  }
}

PyObject* FrameInterceptor::RunInCPython(cpython::Frame frame) {
  return frame.Start(previous_evaluator);
}

bool FrameInterceptor::Expects(PyCodeObject* code) {
  const FrameInterceptor* interceptor = current_interceptor;
  return interceptor != nullptr && interceptor->armed_ && interceptor->Wants(code);
}

bool FrameInterceptor::IsInstalled() {
  return cpython::InstalledEvaluator(PyThreadState_Get()) == Hook;
}

cpython::FrameEvaluator FrameInterceptor::OtherHook(PyThreadState* thread) {
  const cpython::FrameEvaluator installed = cpython::InstalledEvaluator(thread);
  return installed == Hook ? previous_evaluator : installed;
}

PyObject* FrameInterceptor::Hook(PyThreadState* thread, cpython::RawFrame* raw, int throwing) {
  cpython::Frame frame(thread, raw);
  frame.ReplaceStub();
  ArgumentHandover::NoteFrame(frame);
  if (Expects(frame.code()) && throwing == 0 &&
      frame.BelongsToGenerator() == current_interceptor->WantsGenerator())
    return current_interceptor->Run(frame);
  return cpython::Evaluate(previous_evaluator, thread, raw, throwing);
}

}  // namespace stillframe
