// Defines a variant, which is a region compiled for one set of guards, and the steps that make one.
//
// A variant holds the machine code and all that frame_eval/dispatch needs around it: how to check
// and load the inputs, and how to rebuild the frames at each exit. `Compilation` makes one from a
// captured graph. The process-wide settings of the compiler are here too.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codegen/llvm/compiler.h"
#include "codegen/llvm/jit.h"
#include "codegen/passes/npu/offload.h"
#include "frame_eval/capture/core/captured_region.h"
#include "frame_eval/manager/annotate.h"
#include "frame_eval/objects/operations/heap_plan.h"
#include "frame_eval/support/options.h"
#include "frame_eval/tiering/ledger.h"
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
};

// How often `SelectCpu` has changed the processor. The GIL guards it.
inline int cpu_changes = 0;

struct Variant {
  InputPlan inputs;
  // The code for the CPU or for the NPU. Both are null if the region would gain nothing, or could
  // not be compiled. Our interpreter then runs it.
  std::unique_ptr<runtime::CpuProgram> code;
  std::unique_ptr<runtime::OffloadedRegion> offloaded;
  bool is_from_disk = false;
  CodeOptions code_options;
  int cpu_changes_before = cpu_changes;
  bool computes = false;  // It has arithmetic or a loop.
  // It must be compiled again, because a guess has failed, say, or because it has become hot.
  bool superseded = false;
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
  Ledger ledger;

  std::vector<VariantExit> exits;
  std::optional<int> unsupported_exit;  // The first graph break, which `to_static` reports.
  std::optional<int> only_exit;         // The exit at which it ends, if it was not worth compiling.
  std::vector<objects::Operation> operations;
  std::optional<objects::HeapPlan> heap_plan;
  std::vector<SnapshotPlan> snapshots;
  std::vector<bool> snapshot_is_in_loop;
  std::vector<ir::ErrorSite> error_sites;
  // For each error site, the kernel that finds out which step has raised an error, or null.
  std::vector<std::unique_ptr<runtime::CheckedKernel>> checked_kernels;
  std::vector<ir::SourceLocation> locations;
  std::vector<int> location_functions;  // See `capture::core::CapturedRegion`.
  LibraryLocations library_locations;
  // For each location, the account that its time goes to. It is empty except under `explain`.
  std::vector<std::chrono::steady_clock::duration*> accounts;

  bool has_code() const { return code != nullptr || offloaded != nullptr; }
  bool IsStale() const { return superseded || cpu_changes_before != cpu_changes; }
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
// that the caller can see the size before paying for LLVM. A fault leaves a variant with no code.
class Compilation {
 public:
  // Runs the passes. It may run Python code too.
  Compilation(capture::core::CapturedRegion capture, std::string name, CodeOptions code_options);

  struct Size {
    int64_t kernels = 0;
    int64_t nodes = 0;
  };
  // The size of the graph that LLVM would be given.
  Size size() const;

  RegionReport Report() const;
  // Makes the code report each location that it reaches, so that its time goes to these accounts.
  void AddMarks(absl::FunctionRef<std::chrono::steady_clock::duration*(const ir::SourceLocation&)>
                    account_of);

  // Generates the machine code. It runs no Python code, and releases the GIL meanwhile.
  std::unique_ptr<Variant> Finish();
  void LogOutcome(const Variant& variant) const;
  // If it is not OK, the variant has no code.
  const absl::Status& status() const { return status_; }

 private:
  absl::Status RunPasses();
  absl::Status Generate();
  absl::Status GenerateForNpu(codegen::Compiler& cpu);

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  capture::core::CapturedRegion capture_;
  std::string name_;
  std::unique_ptr<Variant> variant_ = std::make_unique<Variant>();
  std::shared_ptr<ir::Graph> lowered_;  // Null if the region gets no code.
  std::optional<ir::Offload> offload_;
  absl::Status status_;
};

void SetDiskCache(codegen::DiskCache cache);
void SetPerfMap(bool on);
// Leaves these passes out of later compilations, and no others.
absl::Status DisablePasses(const std::vector<std::string>& names);
// For tests; see `ir::PipelineOptions`. Returns how many graphs were checked since the last call.
int64_t CheckTextForms(bool on);

// Returns the LLVM IR and the assembly for a graph.
absl::StatusOr<std::pair<std::string, std::string>> ListCode(ir::Graph& lowered);

// Describes the processor that code is compiled for, and the compiler, as (name, value) pairs.
std::vector<std::pair<std::string, std::string>> DescribeTarget();

// Has later compilations target the processor that LLVM knows by this name. An empty name means the
// processor of this machine.
absl::Status SelectCpu(const std::string& cpu);
// For tests: makes LLVM fail.
void ForceFaults(bool on);

}  // namespace stillframe
