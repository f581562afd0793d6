// Runs a real frame to its end: in compiled regions where it can, by single steps between them, and
// in the interpreter if that has to be or is faster.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "frame_eval/dispatch/region_run.h"
#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/interpreter/interpreter.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/support/options.h"
#include "frame_eval/tiering/watch.h"

namespace stillframe {

// What the frames of one call of a decorated function share.
struct CallRecord {
  const Options& options;
  Stats& stats;
  const CodeProfile& root;
  cpython::FrameEvaluator other_hook;
  bool may_give_up = true;
  Watch* watch = nullptr;  // Unless it was decorated.
  bool has_computed = false;
  bool has_deoptimized = false;
  bool has_given_up = false;
  bool has_left_region = false;
  bool has_used_pool = false;
  int frames_before_loop = 0;  // Those that are in a call, and have a loop still to come.
  int64_t gain_of_last_region = 0;
  int64_t gain = 0;    // See ledger.h.
  int64_t saving = 0;  // What compiling its steps would add.

  bool MustEarn() const { return watch != nullptr && !watch->acceleration()->is_eager; }
};

// For tests. With a count, the compiled code that is left by the forced hand-back of that number is
// not entered again if `for_good`. Returns what was left of the count before.
int64_t ForceDeopt(int64_t count, bool for_good);

class Activation final : private interpreter::Interpreter {
 public:
  Activation(cpython::Frame real_frame, StaticFunctionManager::Entry& entry, CallRecord& call)
      : Interpreter(real_frame, entry.profile.bytecode),
        entry_(entry),
        call_(call),
        watch_(call.MustEarn() ? &Watch::Of(real_frame.code()) : nullptr) {}

  // The variant for where the frame is, whose inputs are then loaded.
  PinnedVariant FindVariant();

  // These two start at the first instruction.
  PyObject* Start(Variant* variant);
  PyObject* RunInCPython();

 private:
  // How the innermost frame of a snapshot goes on.
  struct ResumePoint {
    int steps_until = kNoSteps;
    bool ends_in_break = false;
    PyRef exception = {};
  };

  // Other values of `steps_until` are the position of the last instruction to step.
  static constexpr int kNoSteps = -1;
  static constexpr int kOneStep = -2;
  static constexpr int kReplay = -3;  // Up to a loop's head, or to the end of a handler.

  // Has a Python function that a step calls run in the same way.
  class Callee final : public FrameInterceptor {
   public:
    Callee(PyCodeObject* code, CallRecord& call) : code_(code), call_(call) {}

   private:
    bool Wants(PyCodeObject* code) const override { return code == code_; }
    PyObject* Run(cpython::Frame frame) override;

    PyCodeObject* code_;
    CallRecord& call_;
  };

  PyObject* Finish(interpreter::Result result);
  PyObject* Resume(std::span<LiveFrame> frames, ResumePoint& resume_point);
  interpreter::Result Advance();
  interpreter::Result TakeStep();
  interpreter::Result TakeWatchedStep();
  void NoteExit(const Variant& variant, VariantExit& exit, const char* what) const;
  interpreter::Result Enter(Variant* variant);
  interpreter::Result RunRegion(Variant& variant, const ErrorPolicy& policy);
  interpreter::Result GoOnWithoutNpu(const absl::Status& cause, PyRef exception);
  ResumePoint ResumePointOf(Variant& variant, VariantExit& exit, const RegionRun& run);
  ResumePoint Deoptimize();
  interpreter::Result GoOn(std::span<LiveFrame> inner, ResumePoint& resume_point);
  bool Adopt(const SnapshotPlan& plan, Materializer& made);
  interpreter::Result RaiseOutOfMemory();
  interpreter::Result Abort(PyRef exception);
  interpreter::Result Raise(PyRef exception);
  bool IsLosing() const;
  FrameView View() const { return {frame.function(), frame.locals(), Borrowed(stack)}; }

  void BeforeCall(PyObject* callable) override;
  void AfterCall() override;

  StaticFunctionManager::Entry& entry_;
  CallRecord& call_;
  Watch* watch_;             // Null if its regions need not be earned.
  bool is_earning_ = false;  // No variant was found, and none may be compiled yet.
  LoadedInputs inputs_;
  int steps_until_ = kNoSteps;
  bool ends_in_break_ = false;
  std::optional<Callee> callee_;
};

}  // namespace stillframe
