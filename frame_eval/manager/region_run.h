// One run of a variant's machine code, and what it needs from Python meanwhile.
#pragma once

#include <chrono>

#include "frame_eval/exits/fp_warnings.h"
#include "frame_eval/exits/materialize.h"
#include "frame_eval/manager/variant.h"
#include "runtime/call_context.h"

namespace stillframe {

class RegionRun final : public runtime::CallContext {
 public:
  RegionRun(Variant& variant, const FrameView& frame, const LoadedInputs& inputs,
            const ErrorPolicy& policy);

  // Returns the exit that was taken, with the GIL held and the warnings given.
  VariantExit& Run();

  // Reads the exit's snapshot.
  Materializer Materialize(const VariantExit& exit) const {
    return {variant_.snapshots[exit.snapshot], inputs_, outputs_.data()};
  }

  // What a signal handler or a warning raised, if any did.
  PyRef exception;

 private:
  bool Poll() override;
  void BeginLongWork() override;
  void TakeGil();
  void DropRepeatedWarnings(const VariantExit& exit);
  void GiveWarnings();

  Variant& variant_;
  const FrameView& frame_;
  const LoadedInputs& inputs_;
  absl::InlinedVector<int64_t, 32> outputs_;
  int polls_ = 0;
  PyThreadState* released_thread_ = nullptr;  // Set while the GIL is released.
  std::chrono::steady_clock::time_point released_at_;
};

}  // namespace stillframe
