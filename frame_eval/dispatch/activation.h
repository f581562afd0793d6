// Runs one real Python frame to its end, switching between compiled regions and our interpreter.
//
// Getting a frame back from CPython takes a millisecond, and works only at the head of a loop. So
// after an exit our own interpreter (frame_eval/interpreter) runs single instructions, called
// steps, until compiled code can be entered again. CPython gets the frame only when an instruction
// needs it, when a debugger starts, or when the `Supervisor` says so. An exit that is taken often
// is replaced by a generic form; see frequent_exits.h and generic_run.h.
//
// A deoptimisation, like any exit other than a return, goes as follows.
//
// 1. The region writes the values of the exit's snapshot to its output slots, and returns the
//    number of the exit (`RegionRun::Run`). The snapshot lists the frames that Python would have at
//    that point: the real frame first, and then one for each inlined call that is in progress.
// 2. `RunRegion` has a `Materializer` turn those values into real objects, and carry out the
//    assignments that compiled code has put off. `WriteOutermostFrame` writes the outermost frame's
//    locals, stack and position into the real frame. Each inlined frame becomes a `LiveFrame`, a
//    plain record.
// 3. `ResumePointOf` chooses, from the kind of exit, what the innermost frame does next. It takes
//    no steps after a poll or a wrong guess, and one for a graph break. After a failed check it
//    replays, which means that it steps until the next loop head or the end of a handler. A wrong
//    guess is also recorded, so that later variants do without it. If an operation on objects has
//    met an unexpected class, the slow path begins (slow_path.h). After an alias, the rest is
//    compiled again. If the run keeps too much alive, a new one starts. Any other failure of an
//    operation is replayed.
// 4. `ContinueAfterExit` gets a real frame for the first inlined call (hook/fresh_frame.h), and a
//    new `Activation` fills it in (`Resume`). This recurses down to the innermost frame, which
//    takes the resume point. Each caller waits on the C stack, and continues with its callee's
//    result.
// 5. `RunOn` calls `Advance` in a loop. That takes the steps that are due, on real objects, so the
//    operation at which compiled code gave up now has Python's own result or exception.
// 6. When no steps are due, `Advance` asks the manager for a variant that starts at the present
//    position, compiling one if need be, and `Enter` runs it. That leads back to 1.
//
// Suppose that `f` calls `g`, which is inlined, and that `g` writes to an array and then overflows
// an int. A failed check goes back to the last write (see capture/core/deopt_points.h), so the
// snapshot has `f` at the call and `g` just after that write. `g` gets a real frame, and is
// replayed with Python's big ints until it returns. `f` takes the result, and enters a region that
// starts just after the call. A region always starts in a single frame, so it never covers both the
// rest of that call and the rest of `f`.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "frame_eval/dispatch/region_run.h"
#include "frame_eval/dispatch/supervisor.h"
#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/interpreter/interpreter.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/support/options.h"

namespace stillframe {

// For tests. Forces a deoptimisation at the `count`th snapshot that compiled code passes; see
// `objects::ForceDeopt`. With `for_good`, a call that deoptimises then finishes in CPython. Returns
// what was left of the previous count.
int64_t ForceDeopt(int64_t count, bool for_good);

class Activation final : private interpreter::Interpreter, private RegionHost {
 public:
  Activation(cpython::Frame real_frame, StaticFunctionManager::Entry& entry, CallRecord& call,
             bool is_root = false)
      : Interpreter(real_frame, entry.profile.bytecode),
        entry_(entry),
        call_(call),
        supervisor_(*this, call, is_root) {}

  // Finds or compiles a variant for the frame's position, and loads its inputs. It may be null.
  PinnedVariant FindVariant();

  // These run the frame from its first instruction and return the function's result, or null with
  // an error set. `Start` takes what `FindVariant` has returned.
  PyObject* Start(Variant* variant);
  PyObject* RunInCPython();

  // Runs a frame that a trap has stopped at this position, and prepares it for CPython to go on
  // with. `site` is the loop to put on trial, or null, and becomes what `Supervisor::Release`
  // returns. Returns false if CPython is to raise the error that is set.
  bool Adopt(int trapped_at, std::span<PyRef> values, Site*& site);

 private:
  // Says how the innermost frame of a snapshot continues after an exit.
  struct ResumePoint {
    int steps_until = kNoSteps;
    bool ends_in_break = false;  // The last step counts as a graph break.
    PyRef exception = {};        // If there is one, it is raised in that frame before any step.
    bool is_reraised = false;    // Its traceback has the frame already.
  };

  // The special values of `steps_until`. Any other is the position of the last instruction to step.
  // Stepping always ends on reaching a loop's head or leaving an exception handler.
  static constexpr int kNoSteps = -1;  // Look for a variant at once.
  static constexpr int kOneStep = -2;  // Run the one instruction that the region could not.
  // Step as far as that rule allows. A region entered at once might only fail in the same place.
  static constexpr int kReplay = -3;

  // Intercepts the frame of a Python function that a step calls, and gives it an activation too.
  class Callee final : public FrameInterceptor {
   public:
    Callee(PyCodeObject* code, CallRecord& call) : code_(code), call_(call) {}

   private:
    bool Wants(PyCodeObject* code) const override { return code == code_; }
    bool WantsGenerator() const override { return MakesGenerator(code_); }
    PyObject* Run(cpython::Frame frame) override;

    PyCodeObject* code_;
    CallRecord& call_;
  };

  // The main loop. It runs until the frame returns, raises or is to go to CPython. `result` is the
  // outcome of the region or the step that has just run.
  interpreter::Result RunOn(interpreter::Result result);
  // Does the same, and ends the frame.
  PyObject* Finish(interpreter::Result result);
  // Fills in this fresh frame from `frames[0]`, and runs it to its end. The others are its callees.
  PyObject* Resume(std::span<LiveFrame> frames, ResumePoint& resume_point);
  // Runs the frame of a generator that has just been resumed, until it yields or ends.
  PyObject* ResumeGenerator();
  // Runs `inner[0]` and those inside it to its end, and returns its result. That of a generator is
  // its next item, as `PyIter_Next` gives it.
  PyObject* FinishCallee(std::span<LiveFrame> inner, ResumePoint& resume_point);
  // Whether steps are taken without looking for a variant.
  bool OnlySteps() const { return supervisor_.is_walking() || call_.slow_path.is_taken(); }
  // Takes one step, or runs one region, or says that CPython is to have the frame.
  interpreter::Result Advance();
  interpreter::Result TakeStep();
  // Runs the instruction, and gathers type feedback from it and from the function that it calls.
  interpreter::Result StepAndObserve();
  // Has CPython leave an adopted frame with the error that is set. Returns what `Adopt` does.
  bool LeaveWithError();
  // Logs an exit the first time that it is taken.
  void NoteExit(const Variant& variant, VariantExit& exit, const char* what) const;
  // Runs the variant. If it is null, has no code or cannot run now, arranges for steps instead.
  interpreter::Result Enter(Variant* variant);
  // Runs the machine code, and rebuilds the frames from the exit that it takes.
  interpreter::Result RunRegion(Variant& variant, const ErrorPolicy& policy);
  // Continues from the start of a region that the NPU has declined, or has failed to run.
  interpreter::Result ContinueWithoutNpu(const absl::Status& cause, PyRef exception);
  // Decides how to continue after an exit, and records any feedback for later compilations.
  ResumePoint ResumePointOf(Variant& variant, VariantExit& exit, const RegionRun& run);
  // The same if a generic form has ended the region. It also takes the outermost frame's stack.
  ResumePoint ResumePointAfterGenericForm(Variant& variant, VariantExit& exit, RegionRun& run);
  // A debugger or a frame hook that has just been installed must see the rest of the call.
  void NoticeTools();
  // Records an object of an unexpected class, and begins the slow path or drops the variant.
  void NoteMiss(Variant& variant, VariantExit& exit, PyObject* object);
  // Marks the call as deoptimised, and returns the resume point for a replay.
  ResumePoint Deoptimize();
  // Continues this frame after an exit. `inner` are its inlined callees, from the outermost. If
  // there are any, they are run to their end first. Otherwise the resume point applies here.
  interpreter::Result ContinueAfterExit(std::span<LiveFrame> inner, ResumePoint& resume_point);
  // Writes the snapshot's outermost frame into the real one. Returns false if memory ran out.
  bool WriteOutermostFrame(const SnapshotPlan& plan, Materializer& made);
  interpreter::Result RaiseOutOfMemory();
  // Ends the frame with the exception, skipping its handlers, which would have no state to run on.
  interpreter::Result Abort(PyRef exception);
  // Raises the exception at the present instruction.
  interpreter::Result Raise(PyRef exception);
  FrameView View() const { return {frame.function(), frame.locals(), Borrowed(stack)}; }

  // These install and remove `callee_` around a call that a step makes.
  void BeforeCall(PyObject* callable) override;
  void AfterCall() override;

  void ReleaseStack() override;
  void InterceptCall(PyObject* callable) override { Intercept(callable, /*may_be_cold=*/true); }
  void Intercept(PyObject* callable, bool may_be_cold);
  void EndInterception() override { AfterCall(); }
  void NoteGraphBreak(Variant& variant, int exit) override;

  StaticFunctionManager::Entry& entry_;
  CallRecord& call_;
  Supervisor supervisor_;
  bool is_adopted_ = false;
  LoadedInputs inputs_;  // The inputs of the variant that was found last.
  // These two come from the last resume point.
  int steps_until_ = kNoSteps;
  bool ends_in_break_ = false;
  std::optional<Callee> callee_;
};

}  // namespace stillframe
