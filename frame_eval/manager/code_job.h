// Generates and loads the machine code of one region for the CPU, with no use of Python.
//
// It is run at once for a decorated function, and in the background for sampled code. The
// process-wide settings of code generation are here too. The GIL guards them, and a job copies
// those that it needs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codegen/llvm/compiler.h"
#include "codegen/llvm/jit.h"
#include "frame_eval/tiering/background.h"
#include "runtime/math/fp_errors.h"

namespace stillframe {

namespace codegen::cpu {
class Target;
}

using CheckedKernels = std::vector<std::unique_ptr<runtime::CheckedKernel>>;

class CodeJob final : public BackgroundJob {
 public:
  // LLVM may use up to `threads` threads.
  CodeJob(std::shared_ptr<ir::Graph> lowered, int threads);

  // These are set once the job is done. If the status is not OK, there is no code.
  absl::Status status;
  std::unique_ptr<runtime::CpuProgram> code;
  CheckedKernels checked_kernels;
  bool is_from_disk = false;
  std::chrono::steady_clock::duration time = {};

 private:
  void Work() override;
  absl::Status Generate();

  std::shared_ptr<ir::Graph> lowered_;
  codegen::cpu::Target* target_;
  codegen::DiskCache cache_;
  int threads_;
};

// For each error site, the kernel that finds out which step has raised an error, or null.
CheckedKernels CheckedKernelsOf(const ir::Graph& lowered, codegen::cpu::Target& target,
                                const codegen::DiskCache& cache);

// The target that code is compiled for. It is never destroyed, since a thread may be using it.
absl::StatusOr<codegen::cpu::Target*> TheTarget();
// Has later compilations target the processor that LLVM knows by this name. An empty name means the
// processor of this machine.
absl::Status SelectCpu(const std::string& cpu);
// How often `SelectCpu` has changed the processor.
inline int cpu_changes = 0;
// Describes the processor that code is compiled for, and the compiler, as (name, value) pairs.
std::vector<std::pair<std::string, std::string>> DescribeTarget();

void SetDiskCache(codegen::DiskCache cache);
const codegen::DiskCache& TheDiskCache();
void SetPerfMap(bool on);
// For tests: makes LLVM fail.
void ForceFaults(bool on);

}  // namespace stillframe
