// A region compiled for one set of types.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <chrono>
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

struct VariantExit {
  ir::ExitKind kind;
  Cause cause;
  int location;
  int snapshot;
  capture::core::ExitDetails details;
  bool logged = false;
};

// How often `SelectCpu` has changed the processor. The GIL guards it.
inline int cpu_changes = 0;

struct Variant {
  InputPlan inputs;
  // Both are null if the region would gain nothing, or could not be compiled; it is then run by
  // steps.
  std::unique_ptr<runtime::CpuProgram> code;
  std::unique_ptr<runtime::OffloadedRegion> offloaded;
  bool is_from_disk = false;
  CodeOptions code_options;
  int cpu_changes_before = cpu_changes;
  bool computes = false;      // It has arithmetic or a loop.
  bool superseded = false;    // One of its speculations has failed.
  bool only_returns = false;  // It has nothing to compute, and no exit on the way.
  bool drops_errors = false;  // It may skip elements in which NumPy would meet one.
  bool can_raise = false;     // An arithmetic error, by its source.
  bool hoists_work = false;   // It has read arrays before a loop for the whole of that.
  bool collects_summaries = false;
  bool puts_off_writes = false;  // To attributes, globals or cells.
  size_t output_count = 0;
  int pins = 0;
  int calls_until_hot = 0;  // If it is not yet, and has short axes.
  Ledger ledger;

  std::vector<VariantExit> exits;
  std::optional<int> unsupported_exit;  // The first, which `to_static` reports.
  std::optional<int> only_exit;         // Where it ends, if it has nothing to compute.
  std::vector<objects::Operation> operations;
  std::optional<objects::HeapPlan> heap_plan;
  std::vector<SnapshotPlan> snapshots;
  std::vector<bool> snapshot_is_in_loop;
  std::vector<ir::ErrorSite> error_sites;
  std::vector<std::unique_ptr<runtime::CheckedKernel>> checked_kernels;  // By site, or null.
  std::vector<ir::SourceLocation> locations;
  std::vector<int> location_functions;
  LibraryLocations library_locations;
  std::vector<std::chrono::steady_clock::duration*> accounts;  // By location, if it is timed.

  bool has_code() const { return code != nullptr || offloaded != nullptr; }
  bool IsStale() const { return superseded || cpu_changes_before != cpu_changes; }
  // As "file:line: reason".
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
  std::shared_ptr<ir::Graph> lowered;  // Null if it gets no code.
};

// From a capture to a variant. A fault in the compiler leaves one with no code.
class Compilation {
 public:
  // Runs the passes, and perhaps Python code.
  Compilation(capture::core::CapturedRegion capture, std::string name, CodeOptions code_options);

  struct Size {
    int64_t kernels = 0;
    int64_t nodes = 0;
  };
  // Of what LLVM would be given.
  Size size() const;

  RegionReport Report() const;
  // Makes the code say where it is, so that its time goes to these accounts.
  void AddMarks(absl::FunctionRef<std::chrono::steady_clock::duration*(const ir::SourceLocation&)>
                    account_of);

  // Runs no Python code, and lets other threads run meanwhile.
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
  std::shared_ptr<ir::Graph> lowered_;  // If it is to get code.
  std::optional<ir::Offload> offload_;
  absl::Status status_;
};

void SetDiskCache(codegen::DiskCache cache);
void SetPerfMap(bool on);
// Leaves these passes out of later compilations, and no others.
absl::Status DisablePasses(const std::vector<std::string>& names);
// For tests; see `ir::PipelineOptions`. Returns how many graphs were checked since the last call.
int64_t CheckTextForms(bool on);

// The LLVM IR and the assembly.
absl::StatusOr<std::pair<std::string, std::string>> ListCode(ir::Graph& lowered);

// The processor that code is compiled for, and the compiler, as lines of "name: value".
std::vector<std::pair<std::string, std::string>> DescribeTarget();

// Compile for one of LLVM's processors from now on, or with no name for this one.
absl::Status SelectCpu(const std::string& cpu);
// For tests: makes LLVM fail.
void ForceFaults(bool on);

}  // namespace stillframe
