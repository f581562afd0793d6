// Defines a variant, which is a region compiled for one set of guards, and the steps that make one.
//
// A variant holds the machine code and all that frame_eval/dispatch needs around it: how to check
// and load the inputs, and how to rebuild the frames at each exit. `Compilation` makes one from a
// captured graph. The process-wide settings of the passes are here too.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codegen/passes/npu/offload.h"
#include "frame_eval/capture/core/captured_region.h"
#include "frame_eval/manager/annotate.h"
#include "frame_eval/manager/code_job.h"
#include "frame_eval/objects/operations/heap_plan.h"
#include "frame_eval/support/options.h"
#include "runtime/device/offload.h"

namespace stillframe {

// What is kept of an `ir::Exit` once the graph is gone.
struct VariantExit {
  ir::ExitKind kind;
  Cause cause;
  int location;  // An index into `Variant::locations`.
  int snapshot;  // An index into `Variant::snapshots`.
  capture::core::ExitDetails details;
  bool logged = false;
  bool has_missed = false;  // It has been taken for an object of an unexpected class.
  // These find out whether it is taken often; see dispatch/frequent_exits.h.
  bool is_frequent = false;
  int times_taken = 0;
  std::chrono::steady_clock::time_point counted_since = {};
};

struct Variant {
  InputPlan inputs;
  // The code for the CPU or for the NPU. Both are null if the region would gain nothing, or could
  // not be compiled. Our interpreter then runs it.
  std::unique_ptr<runtime::CpuProgram> code;
  std::unique_ptr<runtime::OffloadedRegion> offloaded;
  // Until this has been taken by `TakeCode`, the code is still being generated in the background.
  std::shared_ptr<CodeJob> job;
  std::string name;  // For messages.
  std::chrono::steady_clock::duration compile_time = {};
  bool is_from_disk = false;
  CodeOptions code_options;
  int cpu_changes_before = cpu_changes;
  bool computes = false;  // It has arithmetic or a loop.
  bool has_loop = false;
  bool calls_library = false;  // It calls BLAS, LAPACK or one of NumPy's functions.
  // It works on objects, or always ends in a graph break, and so may be much slower than CPython.
  bool may_lose = true;
  bool always_breaks = false;  // It meets a graph break before any loop repeats or it returns.
  // It must be compiled again, because a guess has failed, say, or because it has become hot.
  bool superseded = false;
  // How long the interpreter has worked after its misses; see dispatch/slow_path.h.
  std::chrono::steady_clock::duration time_after_misses = {};
  bool has_run = false;
  bool is_large = false;  // Generating its code may take seconds.
  // Some of it has `fastmath`, so the interpreter would give other results.
  bool has_fastmath = false;
  bool only_returns = false;  // It has nothing to compute, and no exit before the return.
  // It may skip elements in which NumPy would meet an arithmetic error, so it must not run while
  // such errors are set to raise.
  bool may_miss_fp_errors = false;
  // The source can meet an arithmetic error, so NumPy's error state must be read on entry.
  bool can_raise = false;
  // Work on arrays was hoisted out of a loop, and would go stale if a signal handler wrote to them.
  bool hoists_work = false;
  bool collects_summaries = false;  // It has training summaries to deliver when it exits.
  // It puts off assignments to attributes, globals or cells until it exits.
  bool defers_writes = false;
  size_t output_count = 0;  // The number of output slots that the largest snapshot needs.
  int pins = 0;             // See `PinnedVariant`.
  // Counts down for a variant that has short axes and is not hot yet. Otherwise it is 0.
  int calls_until_hot = 0;

  std::vector<VariantExit> exits;
  std::optional<int> unsupported_exit;  // The first graph break, which `to_static` reports.
  std::optional<int> only_exit;         // The exit at which it ends, if it was not worth compiling.
  std::vector<objects::Operation> operations;
  std::optional<objects::HeapPlan> heap_plan;
  bool has_direct_calls = false;  // See runtime/direct_calls.h.
  std::vector<SnapshotPlan> snapshots;
  std::vector<bool> snapshot_is_in_loop;
  std::vector<ir::ErrorSite> error_sites;
  CheckedKernels checked_kernels;
  std::vector<ir::SourceLocation> locations;
  std::vector<int> location_functions;  // See `capture::core::CapturedRegion`.
  LibraryLocations library_locations;
  // For each location, the account that its time goes to. It is empty except under `explain`.
  std::vector<std::chrono::steady_clock::duration*> accounts;

  bool has_code() const { return code != nullptr || offloaded != nullptr; }
  bool MayRunUnder(const ErrorPolicy& policy) const {
    return !policy.needs_cpython && (policy.stopping_errors == 0 || !may_miss_fp_errors);
  }
  bool IsStale() const { return superseded || cpu_changes_before != cpu_changes; }
  // Takes the results of the job, which must be done. If they are not OK, there is no code.
  absl::Status TakeCode();
  // Returns "file:line: reason".
  std::string Describe(const VariantExit& exit) const;
};

// Keeps a variant from being dropped while a call uses it. The GIL guards the count.
class PinnedVariant {
 public:
  explicit PinnedVariant(Variant* variant = nullptr) : variant_(variant) {
    if (variant != nullptr) ++variant->pins;
  }
  PinnedVariant(PinnedVariant&& other) noexcept
      : variant_(std::exchange(other.variant_, nullptr)) {}
  PinnedVariant& operator=(PinnedVariant&& other) noexcept {
    std::swap(variant_, other.variant_);
    return *this;
  }
  ~PinnedVariant() {
    if (variant_ != nullptr) --variant_->pins;
  }

  Variant* get() const { return variant_; }

 private:
  Variant* variant_;
};

// What `explain` shows of a region.
struct RegionReport {
  std::string name;
  Annotation annotation;
  std::string graph;
  std::shared_ptr<ir::Graph> lowered;  // Null if the region gets no code.
};

// Turns a captured region into a variant. The passes and code generation are separate steps, so
// that the caller can see the variant before paying for LLVM. A fault leaves a variant with no
// code.
class Compilation {
 public:
  // Runs the passes. It may run Python code too.
  Compilation(capture::core::CapturedRegion capture, std::string name, CodeOptions code_options);

  const Variant& variant() const { return *variant_; }
  RegionReport Report() const;
  // Makes the code report each location that it reaches, so that its time goes to these accounts.
  void AddMarks(absl::FunctionRef<std::chrono::steady_clock::duration*(const ir::SourceLocation&)>
                    account_of);

  // Generates the machine code. It runs no Python code, and releases the GIL meanwhile.
  std::unique_ptr<Variant> Finish();
  // Does the same in the background, so the variant has a job in place of its code at first. If
  // the caller is going to wait for it, LLVM may use several threads.
  std::unique_ptr<Variant> FinishLater(Priority priority, bool is_awaited);
  // If it is not OK, the variant has no code.
  const absl::Status& status() const { return status_; }

 private:
  absl::Status RunPasses();
  absl::Status GenerateForNpu();

  capture::core::CapturedRegion capture_;
  std::unique_ptr<Variant> variant_ = std::make_unique<Variant>();
  std::shared_ptr<ir::Graph> lowered_;  // Null if the region gets no code.
  std::optional<ir::Offload> offload_;
  absl::Status status_;
};

// Leaves these passes out of later compilations, and no others.
absl::Status DisablePasses(const std::vector<std::string>& names);
// For tests; see `ir::PipelineOptions`. Returns how many graphs were checked since the last call.
int64_t CheckTextForms(bool on);

// Returns the LLVM IR and the assembly for a graph.
absl::StatusOr<std::pair<std::string, std::string>> ListCode(ir::Graph& lowered);

}  // namespace stillframe
