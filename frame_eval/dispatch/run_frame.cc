#include "frame_eval/dispatch/run_frame.h"

#include "frame_eval/dispatch/activation.h"
#include "frame_eval/dispatch/last_failure.h"
#include "frame_eval/manager/recorder.h"
#include "runtime/memory/pool.h"

namespace stillframe {
namespace {

PyObject* RaiseCaptureError(const Variant& variant, const VariantExit& exit) {
  const ir::SourceLocation& location = variant.locations[exit.location];
  const PyRef type = FindInModule("stillframe._errors", "CaptureError");
  const PyRef error = PyRef::Steal(PyObject_CallFunction(
      type.get(), "OiOO", ToPython(location.file).get(), location.line,
      ToPython(exit.cause.Message()).get(), ToPython(exit.cause.Remedy()).get()));
  if (error) PyErr_SetObject(type.get(), error.get());
  return nullptr;
}

}  // namespace

PyRef AsDict(const Stats& stats) {
  return PyRef::Steal(Py_BuildValue(
      "{slslslslslslslslslsl}", "calls", stats.calls, "compiled_calls", stats.compiled_calls,
      "hand_backs", stats.hand_backs, "graph_breaks", stats.graph_breaks, "compilations",
      stats.compilations, "disk_hits", stats.disk_hits, "device_launches", stats.device.launches,
      "bytes_to_device", stats.device.bytes_to_device, "device_packets", stats.device.packets,
      "device_vector_instructions", stats.device.vector_instructions));
}

PyObject* RunFrame(cpython::Frame frame, const Options& options, Stats& stats, Outcome& outcome,
                   const CallTiering& tiering) {
  // The frame may be all that keeps its code, and so its variants, alive.
  const PyRef code = PyRef::Borrow(AsObject(frame.code()));
  StaticFunctionManager::Entry* found = StaticFunctionManager::Instance().TryEntryFor(frame.code());
  if (found == nullptr) return FrameInterceptor::RunInCPython(frame);
  StaticFunctionManager::Entry& entry = *found;
  CallRecord call(frame, entry.profile, options, stats, tiering.watch);
  // This stops a call of sampled code that takes far too long.
  std::optional<TimedRun> run;
  if (tiering.site != nullptr) {
    call.site = tiering.site;
    call.timed =
        tiering.recursion != nullptr
            ? tiering.recursion
            : &run.emplace(tiering.timed != nullptr ? &tiering.timed->comparison() : nullptr,
                           Side::kCompiled);
  }
  const AccountScope kept;
  std::optional<StandaloneCallScope> attempt;
  if (options.has_no_fallback) attempt.emplace();
  Activation activation(frame, entry, call, /*is_root=*/true);
  const PinnedVariant pinned = activation.FindVariant();
  Variant* variant = pinned.get();
  if (variant != nullptr && options.whole_graph && variant->unsupported_exit.has_value()) {
    return frame.Finish(RaiseCaptureError(*variant, variant->exits[*variant->unsupported_exit]));
  }
  const bool is_missing =
      tiering.site != nullptr && (variant == nullptr || variant->job != nullptr);
  if (is_missing) tiering.site->recursion.Interrupt();
  PyObject* result = activation.Start(variant);
  FinishCall(call);
  if (call.has_deoptimized) {
    outcome = Outcome::kDeoptimized;
  } else if (call.has_computed) {
    outcome = Outcome::kCompiled;
  }
  if (tiering.timed == nullptr) return result;
  tiering.timed->host_events += call.host_events;
  tiering.timed->has_loop |= call.has_looped;
  if (is_missing || call.is_stopped || call.slow_path.is_taken()) tiering.timed->Discard();
  return result;
}

void FinishCall(const CallRecord& call) {
  if (call.has_used_pool && ++call.stats.calls_with_pool % call.options.calls_between_releases == 0)
    runtime::ReleasePool();
}

}  // namespace stillframe
