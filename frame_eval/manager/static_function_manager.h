// The one place that maps code objects to what has been compiled for them. The GIL guards it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frame_eval/capture/core/request.h"
#include "frame_eval/manager/variant.h"
#include "frame_eval/support/options.h"
#include "runtime/tuning.h"

namespace stillframe {

class StaticFunctionManager {
 public:
  struct Variants {
    std::vector<std::unique_ptr<Variant>> all;
    size_t last_used = 0;
    bool closed = false;
    bool is_hot = false;
    std::bitset<tuning::kLongestShortAxis + 1>
        changing_lengths;  // See `capture::core::CaptureRequest`.
    int outlived = 0;      // Variants that were dropped because their code or classes are gone.
    int misses = 0;        // Since the last compilation.
    // One thread at a time makes code for a position, and the others wait to see if it fits them.
    int64_t compilations_begun = 0;
    pid_t compiling_process = 0;  // A forked child has no one to wait for.
  };

  struct Entry {
    explicit Entry(PyCodeObject* code) : profile(code), by_position(profile.bytecode.size()) {}
    CodeProfile profile;
    std::vector<Variants> by_position;
    bool has_been_called = false;
    bool has_logged_fault = false;
  };

  // Asked before a region is captured, and again before LLVM is given it.
  struct Permits {
    absl::FunctionRef<bool()> to_capture;
    absl::FunctionRef<bool(const Compilation&)> to_generate;
    bool is_needed = false;  // The interpreter cannot do the work, so older variants make room.
  };

  static StaticFunctionManager& Instance();

  // For a frame from the hook and for a callee met during capture alike. It lives as long as the
  // code object does.
  Entry& EntryFor(PyCodeObject* code);
  // Null if memory runs out.
  Entry* TryEntryFor(PyCodeObject* code);
  CodeProfile& ProfileOf(PyCodeObject* code) { return EntryFor(code).profile; }

  // The variant for a frame at this position, compiled now if need be, with its inputs loaded. Null
  // if it may not be, or if the position has had all the variants that it may.
  PinnedVariant VariantFor(Entry& entry, int position, const FrameView& frame,
                           CodeOptions code_options, LoadedInputs& inputs, Stats& stats,
                           const Permits& permits);

  capture::core::CapturedRegion Capture(PyCodeObject* code, int position, const FrameView& frame,
                                        capture::core::CaptureRequest request);

  // For tests: every region counts as hot.
  bool forces_heat = false;

  // How many code objects have an entry.
  int64_t entry_count() const { return entry_count_; }

 private:
  StaticFunctionManager();

  // Null also if another thread has begun a compilation since there were `begun`.
  PinnedVariant AddVariant(Variants& variants, PyCodeObject* code, int position,
                           const FrameView& frame, CodeOptions code_options, int64_t begun,
                           const Permits& permits);

  Py_ssize_t extra_index_;  // Of the code objects' slot that holds their entry.
  int64_t entry_count_ = 0;
};

}  // namespace stillframe
