#include "frame_eval/manager/run_frame.h"

#include <bit>

#include "frame_eval/exits/hand_back.h"
#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/manager/region_run.h"
#include "frame_eval/support/log.h"

namespace stillframe {
namespace {

using ir::ExitKind;

// A loop that leaves its region on every trip never reaches a poll.
constexpr int kRegionsBetweenTurns = 1024;

PyObject* RaiseCaptureError(const Variant& variant, const VariantExit& exit) {
  const ir::SourceLocation& location = variant.locations[exit.location];
  const PyRef type = FindInModule("stillframe._errors", "CaptureError");
  const PyRef error = PyRef::Steal(
      PyObject_CallFunction(type.get(), "OiOO", ToPython(location.file).get(), location.line,
                            ToPython(exit.reason).get(), ToPython(exit.details.remedy).get()));
  if (error) PyErr_SetObject(type.get(), error.get());
  return nullptr;
}

PyCodeObject* CodeOf(const LiveFrame& frame) {
  return reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(frame.function.get()));
}

std::span<PyObject* const> Borrowed(std::span<const PyRef> references) {
  static_assert(sizeof(PyRef) == sizeof(PyObject*));
  return {reinterpret_cast<PyObject* const*>(references.data()), references.size()};
}

class Call {
 public:
  Call(cpython::Frame frame, Stats& stats) : frame_(frame), stats_(stats) {}

  PyObject* Run(bool whole_graph, Outcome& outcome) {
    const FrameView view = {frame_.function(), frame_.locals()};
    const std::shared_ptr<Variant> variant =
        manager_.VariantFor(frame_.code(), 0, view, inputs_, stats_);
    if (whole_graph && variant != nullptr && variant->unsupported_exit.has_value()) {
      return RaiseCaptureError(*variant, variant->exits[*variant->unsupported_exit]);
    }
    Next next = RunRegion(variant.get(), view);
    for (int regions = 1; next == Next::kContinue; ++regions) {
      if (regions % kRegionsBetweenTurns == 0 && !LetOthersRun()) break;
      const LiveFrame& top = frames_.back();
      const FrameView rest = {top.function.get(), Borrowed(top.slots)};
      next = RunRegion(manager_.VariantFor(CodeOf(top), top.position, rest, inputs_, stats_).get(),
                       rest);
    }
    if (next == Next::kFinish) {
      outcome = computed_ ? Outcome::kCompiled : Outcome::kPlain;
      return result_.release();
    }
    outcome = Outcome::kHandedBack;
    inputs_.objects.clear();
    if (frames_.empty()) return FrameInterceptor::Interpret(frame_);
    return HandBack(frame_, frames_, std::move(exception_),
                    [this](PyCodeObject* code) -> const cpython::Bytecode& {
                      return manager_.ProfileOf(code).bytecode;
                    });
  }

 private:
  enum class Next : uint8_t {
    kFinish,    // With `result_`, or with an error set.
    kContinue,  // With the innermost of `frames_`.
    kHandBack,  // With `frames_`, or from the start if there are none.
  };

  Next RunRegion(Variant* variant, const FrameView& view) {
    if (variant == nullptr || variant->code == nullptr || variant->IsRetired())
      return Next::kHandBack;
    ErrorPolicy policy;
    if (!variant->error_sites.empty() || variant->drops_errors)
      policy = ErrorPolicy::Current(frame_.thread());
    if (policy.needs_interpreter || (policy.errstate_acts && variant->drops_errors))
      return Next::kHandBack;
    RegionRun run(*variant, view, inputs_, policy);
    VariantExit& exit = run.Run();
    computed_ |= variant->computes;
    ++variant->runs;
    variant->unsupported_runs += exit.kind == ExitKind::kUnsupported ? 1 : 0;
    exception_ = std::move(run.exception);
    Materializer snapshot = run.Materialize(exit);
    if (!frames_.empty()) frames_.pop_back();
    if (exit.kind == ExitKind::kReturn) return Return(snapshot.Result());
    if (!snapshot.AppendFrames(frames_)) return Next::kFinish;
    return exception_ ? Next::kHandBack : Leave(*variant, exit);
  }

  Next Return(PyRef result) {
    if (!result) return Next::kFinish;
    if (frames_.empty()) {
      if (exception_) {
        RestoreException(std::move(exception_));
      } else {
        result_ = std::move(result);
      }
      return Next::kFinish;
    }
    return exception_ ? Next::kHandBack : ResumeCaller(std::move(result));
  }

  Next ResumeCaller(PyRef result) {
    frames_.back().slots.push_back(std::move(result));
    ++frames_.back().position;
    return Next::kContinue;
  }

  Next Leave(Variant& variant, VariantExit& exit) {
    const bool hands_back = exit.kind == ExitKind::kError || exit.kind == ExitKind::kUnsupported;
    if (!std::exchange(exit.logged, true) && exit.kind != ExitKind::kPoll) {
      Log(LogLevel::kInfo,
          (hands_back ? "handed back to the interpreter at " : "left a region at ") +
              variant.Describe(exit));
    }
    if (exit.kind == ExitKind::kSpeculation) {
      exit.details.profile->failed_speculations.insert(exit.details.position);
      variant.superseded = true;
    }
    if (exit.kind == ExitKind::kLibraryCall) return MakeLibraryCall();
    if (exit.kind == ExitKind::kPoll && !LetOthersRun()) return Next::kHandBack;
    return hands_back ? Next::kHandBack : Next::kContinue;
  }

  // The call has no effects, so if it raises, the interpreter can simply make it again.
  Next MakeLibraryCall() {
    LiveFrame& top = frames_.back();
    const cpython::Instruction& call = manager_.ProfileOf(CodeOf(top)).bytecode[top.position];
    const std::span<PyObject* const> operands = Borrowed(top.slots).last(call.argument + 1);
    const Py_ssize_t keywords = call.object != nullptr ? PyTuple_GET_SIZE(call.object) : 0;
    PyRef result = PyRef::Steal(PyObject_Vectorcall(operands[0], operands.data() + 1,
                                                    call.argument - keywords, call.object));
    if (!result) {
      PyErr_Clear();
      return Next::kHandBack;
    }
    computed_ = true;
    top.slots.resize(top.slots.size() - call.argument - 2);
    return ResumeCaller(std::move(result));
  }

  bool LetOthersRun() {
    PyEval_RestoreThread(PyEval_SaveThread());
    if (PyErr_CheckSignals() < 0) exception_ = TakeException();
    return !exception_;
  }

  StaticFunctionManager& manager_ = StaticFunctionManager::Instance();
  cpython::Frame frame_;
  Stats& stats_;
  LoadedInputs inputs_;
  std::vector<LiveFrame> frames_;
  PyRef result_;
  PyRef exception_;
  bool computed_ = false;
};

}  // namespace

PyObject* RunFrame(cpython::Frame frame, bool whole_graph, Stats& stats, Outcome& outcome) {
  try {
    return Call(frame, stats).Run(whole_graph, outcome);
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

}  // namespace stillframe
