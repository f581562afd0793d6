// Describes what a capture is for, and what follows from that.
//
// The same code captures regions for the CPU, for the NPU, for packages and inside gradients. It
// asks a `CapturePolicy` what it may do, and `PolicyFor` derives the answers. Only the code that
// reads a package's inputs and builds its exits looks at the request itself.
#pragma once

#include <bitset>
#include <chrono>
#include <optional>
#include <vector>

#include "codegen/ir/graph.h"
#include "frame_eval/capture/core/state.h"
#include "frame_eval/support/options.h"
#include "runtime/tuning.h"

namespace stillframe::capture::core {

// For a package. The frame calls the exported function with a tuple of stand-ins for its inputs.
struct ExportRequest {
  static constexpr int kSlotOfArguments = 1;

  // For each input, the axes whose lengths may differ from call to call. Other sizes are constants.
  std::vector<ir::AxisSet> open_axes = {};
  // Whether the graph may guess. A package that has such a graph also has a general one.
  bool speculates = true;
  // The graph will be run only where it can call NumPy.
  bool has_numpy = false;
};

// For sampled code, whose capture keeps a program waiting that may gain nothing.
struct CaptureLimits {
  std::chrono::steady_clock::time_point deadline;
  // Once the region is large, a function that is not short must not be inlined.
  bool keeps_region_small;
  bool gives_up_early;  // A region counts as large sooner.
  // Capture gives up if more instructions than this are known to run, and cannot be compiled.
  size_t most_breaks;
  // Unless it is null, it says of a function that is not short whether it must be called instead.
  bool (*is_kept_apart)(PyCodeObject* code) = nullptr;
};

// Capture throws it on reaching one of those limits.
enum class OverLimit : uint8_t { kTime, kSize, kBreaks };

struct LastingHints;

// Where an instruction that cannot be compiled gets its generic form. The last is for tests.
enum class GenericForms : uint8_t { kNever, kWhereHot, kEverywhere };

struct CaptureRequest {
  Origin origin = Origin::kDecorated;
  // The position has several variants already, so lengths and strings stay run-time values.
  bool generalizes = false;
  // It has a variant already, whose guards have failed.
  bool has_other_variant = false;
  bool is_for_npu = false;
  bool fastmath = false;
  // The region is known to be hot; see `RetryHints::is_hot`.
  bool is_hot = false;
  GenericForms generic_forms = GenericForms::kNever;
  // The lengths of short axes that have changed between calls, and so must not become constants.
  std::bitset<tuning::kLongestShortAxis + 1> changing_lengths = {};
  std::optional<ExportRequest> exports = {};
  std::optional<CaptureLimits> limits = {};
  // Unless it is null, the capture starts with these hints, and adds its own.
  LastingHints* hints = nullptr;
};

struct CapturePolicy {
  // The graph can hold operations on real Python objects. Otherwise the region ends at each one.
  bool can_use_real_objects;
  // A real object would be an error, or would hide derivatives, so capture tries harder to keep
  // objects virtual.
  bool needs_virtual_objects;
  // Other code may look at the frames, and at the identity and lifetime of the objects in them.
  bool is_observable;
  // Real frames can be made for the instruction, so that our interpreter can run it in the region.
  bool has_generic_forms;
  // The region runs for a real Python frame, which owns references and can handle exceptions.
  bool has_python_frame;
  // One graph has to serve all inputs. Nothing can be compiled later, so a rare case is a branch
  // of the graph or is left out, and no region ends just to save compile time.
  bool is_final;
  // The graph is written into a package, so it can call only what it can name.
  bool is_serialized;
  // The region runs on a device, and the CPU makes all library calls between regions.
  bool runs_on_device;
  // Indexing by an array of positions is about as fast as copying.
  bool has_fast_gather;
  // The graph is differentiated, and may then be run more than once.
  bool is_differentiated;
  // Writes go to private copies of arrays, so nobody else can see which elements are written.
  bool writes_to_copies;
  // Two different inputs never share memory, because the caller is refused if they do.
  bool inputs_are_disjoint;
  // Arithmetic errors warn or raise, as NumPy's error state says.
  bool reports_arithmetic_errors;
  // Results must have the bits that CPython and NumPy give.
  bool needs_exact_bits;
  // Moreover, NumPy and CPython will be at hand for the cases that only they get exactly right.
  bool calls_host_for_exact_bits;
};

// The policy for code that runs in these frames. A gradient or a `fastmath` function among them
// changes it.
CapturePolicy PolicyFor(const CaptureRequest& request, const FrameState& frame_state = {});

}  // namespace stillframe::capture::core
