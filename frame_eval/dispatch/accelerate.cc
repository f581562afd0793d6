#include "frame_eval/dispatch/accelerate.h"

#include "absl/strings/str_cat.h"
#include "frame_eval/cpython/diversion.h"
#include "frame_eval/dispatch/lent_arguments.h"
#include "frame_eval/dispatch/run_frame.h"
#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/hook/pauses.h"
#include "frame_eval/hook/stack_guard.h"
#include "frame_eval/tiering/savings.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

class WatchedCall final : public FrameInterceptor {
 public:
  WatchedCall(PyCodeObject* code, Watch& watch) : code_(code), watch_(watch) {}

 private:
  bool Wants(PyCodeObject* code) const override { return code == code_; }

  PyObject* Run(cpython::Frame frame) override {
    Disarm();
    // This is a copy, since the call may end the acceleration or replace it.
    const std::shared_ptr<Acceleration> acceleration = watch_.acceleration();
    Outcome outcome = Outcome::kPlain;
    watch_.BeginCall();
    PyObject* result = RunFrame(frame, acceleration->options, watch_.stats, outcome, &watch_);
    watch_.EndCall();
    watch_.stats.compiled_calls += outcome == Outcome::kCompiled ? 1 : 0;
    watch_.stats.hand_backs += outcome == Outcome::kDeoptimized ? 1 : 0;
    return result;
  }

  PyCodeObject* code_;
  Watch& watch_;
};

// Whether even the first call is stepped. Stepping needs the bytecode to be decoded, which does not
// pay for most code that runs once. But a loop may be long, and inner functions can be watched only
// if our interpreter makes them.
bool IsSteppedAtOnce(PyCodeObject* code, const Acceleration& acceleration) {
  return acceleration.is_eager || cpython::HasInnerCode(code) || cpython::HasLoop(code);
}

PyObject* CallWatched(PyObject* function, PyObject* const* arguments, size_t count,
                      PyObject* keywords) {
  const auto plainly = [&] {
    return cpython::CallUndiverted(function, arguments, count, keywords);
  };
  if (StackBytesLeft() < tuning::kStackForCall)
    return CallOnNewStack([&] { return CallWatched(function, arguments, count, keywords); });
  const cpython::CallAllowance allowance(PyThreadState_Get());
  PyCodeObject* code = CodeOf(function);
  const PyRef kept = PyRef::Borrow(AsObject(code));
  Watch* watch = Watch::Find(code);
  if (watch == nullptr || !watch->is_on() || watch->is_retired()) {
    cpython::EndDiversion(function);
    return plainly();
  }
  if (FrameInterceptor::Expects(code) && FrameInterceptor::IsInstalled()) return plainly();
  const LentArguments lent(function, function, arguments, count, keywords);
  if (MustRunInCPython() || IsShortOfStack() ||
      (watch->stats.calls++ == 0 && !IsSteppedAtOnce(code, *watch->acceleration()))) {
    CPythonFrameInterceptor frame(code);  // NOLINT(misc-const-correctness): the hook changes it.
    return plainly();
  }
  WatchedCall call(code, *watch);  // NOLINT(misc-const-correctness): the hook changes it.
  return plainly();
}

}  // namespace

std::shared_ptr<Acceleration> NewAcceleration(const Options& options, bool is_eager) {
  cpython::ObserveNewFunctions(Watch::Attach);
  return std::make_shared<Acceleration>(Acceleration{options, CallWatched, is_eager});
}

PyObject* RunTopLevel(PyCodeObject* code, PyObject* globals,
                      const std::shared_ptr<Acceleration>& acceleration) {
  std::optional<WatchedCall> call;
  if (!MustRunInCPython() && !acceleration->is_over &&
      (cpython::HasInnerCode(code) || cpython::HasLoop(code))) {
    Watch::Begin(code, acceleration);
    Watch& watch = Watch::Of(code);
    ++watch.stats.calls;
    call.emplace(code, watch);
  }
  return PyEval_EvalCode(AsObject(code), globals, globals);
}

PyObject* DescribeWatch(PyCodeObject* code) {
  const Watch* watch = Watch::Find(code);
  if (watch == nullptr) Py_RETURN_NONE;
  std::vector<PyRef> remarks;
  for (const std::string& remark : watch->remarks) remarks.push_back(ToPython(remark));
  const int worst = watch->WorstPosition();
  if (watch->is_retired() && worst != cpython::kNoPosition) {
    const cpython::Instruction& instruction =
        StaticFunctionManager::Instance().ProfileOf(code).bytecode[worst];
    remarks.push_back(
        ToPython(absl::StrCat("line ", instruction.line, ": ", WhyNoSaving(instruction))));
  }
  std::vector<PyRef> parts;
  for (const auto& [file, function, line] : watch->parts) {
    parts.push_back(
        PyRef::Steal(Py_BuildValue("OOi", ToPython(file).get(), ToPython(function).get(), line)));
  }
  return Py_BuildValue("NONN", AsDict(watch->stats).release(),
                       watch->is_retired() ? Py_True : Py_False,
                       NewList(Borrowed(remarks)).release(), NewList(Borrowed(parts)).release());
}

}  // namespace stillframe
