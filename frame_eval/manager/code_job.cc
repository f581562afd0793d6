#include "frame_eval/manager/code_job.h"

#include <exception>

#include "absl/strings/str_cat.h"
#include "codegen/ir/verifier.h"
#include "codegen/llvm/perf_map.h"
#include "codegen/targets/cpu/checked_kernel.h"
#include "codegen/targets/cpu/cpu_target.h"
#include "frame_eval/tiering/profile_store.h"
#include "runtime/status.h"

namespace stillframe {
namespace {

using codegen::cpu::Target;

Target* selected_target = nullptr;
codegen::DiskCache disk_cache;
bool has_perf_map = false;

// This starts LLVM, so it is put off until a job runs.
absl::StatusOr<Target*> TargetOr(Target* selected) {
  if (selected != nullptr) return selected;
  static Target* const host = Target::Create("").value_or(nullptr).release();
  if (host == nullptr) return absl::InternalError("LLVM does not know this processor");
  return host;
}

}  // namespace

// The perf map is made from a single object file, so the compilation is then not split.
CodeJob::CodeJob(std::shared_ptr<ir::Graph> lowered, int threads)
    : lowered_(std::move(lowered)),
      target_(selected_target),
      cache_(disk_cache),
      threads_(has_perf_map ? 0 : threads) {
  lowered_->probes.names_functions = has_perf_map;
}

void CodeJob::Work() {
  const auto start = std::chrono::steady_clock::now();
  try {
    status = Generate();
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("");
  } catch (const std::exception& fault) {
    status = absl::InternalError(fault.what());
  }
  lowered_.reset();
  time = std::chrono::steady_clock::now() - start;
}

absl::Status CodeJob::Generate() {
  SF_TRY(ir::Verify(*lowered_));
  SF_LET(target, TargetOr(target_));
  checked_kernels = CheckedKernelsOf(*lowered_, *target, cache_);
  SF_LET(object, target->Compile(*lowered_, cache_, threads_));
  SF_LET(loaded, codegen::LoadedRegion::Load(object.bytes));
  code = std::move(loaded);
  is_from_disk = object.is_from_disk;
  if (lowered_->probes.names_functions) {
    const auto& [file, function, line, merged, fastmath] =
        lowered_->locations[lowered_->body()->nodes[0]->location];
    codegen::AddToPerfMap(object.bytes, reinterpret_cast<const void*>(code->function()),
                          absl::StrCat(function, ":region:", file, ":", line));
  }
  return absl::OkStatus();
}

CheckedKernels CheckedKernelsOf(const ir::Graph& lowered, Target& target,
                                const codegen::DiskCache& cache) {
  CheckedKernels kernels;
  for (const ir::ErrorSite& site : lowered.error_sites) {
    kernels.push_back(site.ambiguous_kernel != nullptr
                          ? codegen::cpu::CheckOnDemand(target, cache, site.ambiguous_kernel)
                          : nullptr);
  }
  return kernels;
}

absl::StatusOr<Target*> TheTarget() { return TargetOr(selected_target); }

absl::Status SelectCpu(const std::string& cpu) {
  SF_LET(created, Target::Create(cpu));
  const absl::StatusOr<Target*> before = TheTarget();
  if (before.ok() && (*before)->cpu() != created->cpu()) ++cpu_changes;
  selected_target = created.release();
  return absl::OkStatus();
}

std::vector<std::pair<std::string, std::string>> DescribeTarget() {
  const absl::StatusOr<Target*> cpu = TheTarget();
  if (!cpu.ok()) return {{"LLVM", Target::LlvmVersion()}, {"CPU", "unknown"}};
  return {{"LLVM", Target::LlvmVersion()},
          {"CPU", (*cpu)->cpu()},
          {"vector bits", std::to_string((*cpu)->vector_bits())}};
}

void SetDiskCache(codegen::DiskCache cache) {
  SetProfileCache(cache);
  disk_cache = std::move(cache);
}

const codegen::DiskCache& TheDiskCache() { return disk_cache; }

void SetPerfMap(bool on) { has_perf_map = on; }

void ForceFaults(bool on) {
  if (const absl::StatusOr<Target*> cpu = TheTarget(); cpu.ok()) (*cpu)->is_faulty = on;
}

}  // namespace stillframe
