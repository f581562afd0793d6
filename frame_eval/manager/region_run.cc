#include "frame_eval/manager/region_run.h"

#include <unistd.h>

#include "frame_eval/cpython/frame.h"
#include "runtime/math/fp_errors.h"

namespace stillframe {
namespace {

// Taking the GIL back from a busy thread costs a switch interval, 5 ms by default.
constexpr std::chrono::milliseconds kTimeBetweenTurns{20};

// By count, since leaving compiles the region that goes on.
constexpr int kPollsBetweenWrites = 8;

}  // namespace

RegionRun::RegionRun(Variant& variant, const FrameView& frame, const LoadedInputs& inputs,
                     const ErrorPolicy& policy)
    : variant_(variant), frame_(frame), inputs_(inputs), outputs_(variant.output_count) {
  warning_errors = policy.warning_errors;
  stopping_errors = policy.stopping_errors;
}

VariantExit& RegionRun::Run() {
  VariantExit& exit =
      variant_.exits[variant_.code->function()(this, inputs_.slots.data(), outputs_.data())];
  TakeGil();
  if (!warnings.empty()) {
    DropRepeatedWarnings(exit);
    GiveWarnings();
  }
  return exit;
}

void RegionRun::BeginLongWork() {
  if (released_thread_ != nullptr) return;
  released_thread_ = PyEval_SaveThread();
  released_at_ = std::chrono::steady_clock::now();
}

void RegionRun::TakeGil() {
  if (released_thread_ == nullptr) return;
  // Python would end a daemon thread here, by unwinding through code that needs the GIL to clean
  // up.
  while (cpython::IsAbandoned(released_thread_)) pause();
  PyEval_RestoreThread(std::exchange(released_thread_, nullptr));
}

bool RegionRun::Poll() {
  // Signal handlers and other threads must see what was assigned, which takes an exit.
  if (variant_.loops_with_writes) {
    BeginLongWork();
    return ++polls_ < kPollsBetweenWrites;
  }
  if (released_thread_ != nullptr &&
      std::chrono::steady_clock::now() - released_at_ < kTimeBetweenTurns)
    return true;
  TakeGil();
  GiveWarnings();
  if (!exception && PyErr_CheckSignals() < 0) exception = TakeException();
  if (exception || !variant_.inputs.IsCurrent(frame_, inputs_)) return false;
  BeginLongWork();
  return true;
}

// What was done since the exit's snapshot is about to be done again, with its own warnings. In a
// loop they cannot be told from those of earlier iterations, and are kept.
void RegionRun::DropRepeatedWarnings(const VariantExit& exit) {
  if (variant_.snapshot_is_in_loop[exit.snapshot]) return;
  std::erase_if(warnings, [&](const runtime::FpWarning& warning) {
    return variant_.error_sites[warning.site].snapshot == exit.snapshot;
  });
}

void RegionRun::GiveWarnings() {
  const auto globals_at = [this](int location) {
    return PyFunction_GET_GLOBALS(inputs_.objects[variant_.location_functions[location]].get());
  };
  for (const runtime::FpWarning& warning : std::exchange(warnings, {})) {
    for (int64_t repeat = 0; repeat < warning.repeats && !exception; ++repeat) {
      for (const uint32_t error : {kDivideByZero, kOverflow, kInvalid}) {
        if ((warning.errors & error) == 0 || exception) continue;
        if (!WarnOfFpError(error, variant_.error_sites[warning.site], variant_.locations,
                           globals_at)) {
          exception = TakeException();
        }
      }
    }
  }
}

}  // namespace stillframe
