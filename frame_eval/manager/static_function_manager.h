// Maps each code object to the variants that have been compiled for it, and compiles new ones.
//
// A region can start at any position in the bytecode, so each position has its own variants. A
// lookup tries their guards in turn, and captures and compiles another if none fits. The entry is
// stored in the code object, so the two die together. The GIL guards all of this state.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "frame_eval/capture/core/request.h"
#include "frame_eval/manager/variant.h"
#include "frame_eval/support/options.h"
#include "frame_eval/tiering/clock.h"
#include "frame_eval/tiering/profile_store.h"
#include "runtime/tuning.h"

namespace stillframe {

class StaticFunctionManager {
 public:
  // The variants that start at one position.
  struct Variants {
    std::vector<std::unique_ptr<Variant>> all;
    size_t last_used = 0;  // A lookup starts with this one.
    bool closed = false;   // No more are compiled: there are too many, or the compiler has failed.
    // These two are passed on to capture; see `capture::core::CaptureRequest`.
    bool is_hot = false;
    std::bitset<tuning::kLongestShortAxis + 1> changing_lengths;
    // How many variants were dropped because a function or a class that they guard on has died.
    int outlived = 0;
    int misses = 0;  // How many lookups have found no variant since the last compilation.
    // One thread at a time makes code for a position, and the others wait to see if it fits them.
    int64_t compilations_begun = 0;
    // The process that is compiling, or 0. A forked child must not wait for its parent's thread.
    pid_t compiling_process = 0;
    // For sampled code: how long our interpreter has stood in for a region here, and how
    // much budget its next capture needs, if one has been given up.
    Duration time_stepped = {};
    Duration needed_budget = {};
    // Its captures keep the program waiting, so each goes on from what the last has found out.
    std::unique_ptr<capture::core::LastingHints> hints;
    Duration time_profiled = {};  // Since the last capture; see dispatch/slow_path.h.
  };

  // All that is kept for one code object.
  struct Entry {
    explicit Entry(PyCodeObject* code) : profile(code), by_position(profile.bytecode.size()) {}
    CodeProfile profile;
    std::vector<Variants> by_position;
    bool has_been_called = false;  // A replay has called it; see `Activation::BeforeCall`.
    bool has_logged_fault = false;
    std::optional<StoredProfile> stored;  // See stored_feedback.h.
  };

  enum class Schedule : uint8_t {
    kAtOnce,
    kAwaited,  // In the background, while the caller waits for a limited time.
    kInBackground,
    kWhenIdle,
  };

  // Decides whether and when a variant that is missing gets compiled.
  class Policy {
   public:
    virtual ~Policy() = default;

    // Returns whether the region is to be captured now, and sets the limits if there are any.
    virtual bool MayCapture(Variants& variants,
                            std::optional<capture::core::CaptureLimits>& limits) = 0;
    // One of these two follows the capture, and is told how long it and the passes have taken.
    virtual void NoteOverLimit(capture::core::OverLimit limit, Duration taken) = 0;
    virtual std::optional<Schedule> ScheduleOf(const Variant& variant, Duration taken) = 0;
    virtual void NoteAdded(const Variant& variant) = 0;
  };

  static StaticFunctionManager& Instance();

  // Finds or makes the entry, which lives as long as the code object does. Frames from the hook and
  // callees that capture inlines share the same entries.
  Entry& EntryFor(PyCodeObject* code);
  // Does the same, but returns null if memory runs out, where `EntryFor` throws.
  Entry* TryEntryFor(PyCodeObject* code);
  CodeProfile& ProfileOf(PyCodeObject* code) { return EntryFor(code).profile; }

  // Finds or compiles the variant for a frame at this position, and loads its inputs. Returns null
  // if none fits and none may be compiled, as when the policy refuses or the position is closed.
  // The variant may still be waiting for its job.
  PinnedVariant VariantFor(Entry& entry, int position, const FrameView& frame,
                           const Options& options, LoadedInputs& inputs, Stats& stats,
                           Policy& policy);

  // Captures a region, without compiling it or keeping it.
  capture::core::CapturedRegion Capture(PyCodeObject* code, int position, const FrameView& frame,
                                        capture::core::CaptureRequest request);

  // For tests: every region counts as hot.
  bool forces_heat = false;
  // Only tests change it.
  capture::core::GenericForms generic_forms = capture::core::GenericForms::kWhereHot;

  // How many code objects have an entry.
  int64_t entry_count() const { return entry_count_; }

 private:
  StaticFunctionManager();

  // `begun` is `compilations_begun` as the lookup saw it. If another thread has begun a compilation
  // since then, this returns null, and the lookup is repeated.
  PinnedVariant AddVariant(Variants& variants, PyCodeObject* code, int position,
                           const FrameView& frame, const Options& options, int64_t begun,
                           const std::optional<capture::core::CaptureLimits>& limits, Stats& stats,
                           Policy& policy);

  Py_ssize_t extra_index_;  // The extra slot in which a code object holds its entry.
  int64_t entry_count_ = 0;
};

}  // namespace stillframe
