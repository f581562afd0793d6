#include "frame_eval/dispatch/run_frame.h"

#include "frame_eval/dispatch/activation.h"
#include "frame_eval/dispatch/last_failure.h"
#include "frame_eval/manager/recorder.h"
#include "frame_eval/support/log.h"
#include "runtime/memory/pool.h"

namespace stillframe {
namespace {

bool retires = true;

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

void SetRetiring(bool on) { retires = on; }

PyRef AsDict(const Stats& stats) {
  return PyRef::Steal(Py_BuildValue(
      "{slslslslslslslslslsl}", "calls", stats.calls, "compiled_calls", stats.compiled_calls,
      "hand_backs", stats.hand_backs, "graph_breaks", stats.graph_breaks, "compilations",
      stats.compilations, "disk_hits", stats.disk_hits, "device_launches", stats.device.launches,
      "bytes_to_device", stats.device.bytes_to_device, "device_packets", stats.device.packets,
      "device_vector_instructions", stats.device.vector_instructions));
}

PyObject* RunFrame(cpython::Frame frame, const Options& options, Stats& stats, Outcome& outcome,
                   Watch* watch) {
  // The frame may be all that keeps its code, and so its variants, alive.
  const PyRef code = PyRef::Borrow(AsObject(frame.code()));
  StaticFunctionManager::Entry* found = StaticFunctionManager::Instance().TryEntryFor(frame.code());
  if (found == nullptr) return FrameInterceptor::RunInCPython(frame);
  StaticFunctionManager::Entry& entry = *found;
  CallRecord call = {options,
                     stats,
                     entry.profile,
                     FrameInterceptor::OtherHook(frame.thread()),
                     retires && !options.whole_graph && !options.has_no_fallback &&
                         !options.code_options.is_for_npu(),
                     watch};
  const AccountScope kept;
  std::optional<StandaloneCallScope> attempt;
  if (options.has_no_fallback) attempt.emplace();
  Activation activation(frame, entry, call);
  const PinnedVariant pinned = activation.FindVariant();
  Variant* variant = pinned.get();
  if (variant != nullptr && options.whole_graph && variant->unsupported_exit.has_value()) {
    return frame.Finish(RaiseCaptureError(*variant, variant->exits[*variant->unsupported_exit]));
  }
  if (variant != nullptr && call.may_give_up && variant->ledger.SkipsCall()) {
    if (entry.by_position[0].all.size() == 1) outcome = Outcome::kRetired;
    if (watch != nullptr) watch->NoteCall(0, 0);
    return activation.RunInCPython();
  }
  PyObject* result = activation.Start(variant);
  if (call.has_used_pool && ++stats.calls_with_pool % options.calls_between_releases == 0)
    runtime::ReleasePool();
  if (call.MustEarn()) watch->NoteCall(call.gain, call.saving);
  if (call.has_deoptimized) {
    outcome = Outcome::kDeoptimized;
  } else if (call.has_computed) {
    outcome = Outcome::kCompiled;
  }
  // A call that is a single region is not charged for entering it, since CPython's own call would
  // cost about as much.
  const int64_t gain = call.has_left_region ? call.gain : call.gain_of_last_region + kCostOfRegion;
  if (variant != nullptr && call.may_give_up && variant->ledger.Book(gain) && result != nullptr) {
    Log(LogLevel::kInfo,
        ToString(entry.profile.bytecode.code()->co_qualname) +
            " runs in the interpreter for a while, since too little of it is compiled");
  }
  return result;
}

}  // namespace stillframe
