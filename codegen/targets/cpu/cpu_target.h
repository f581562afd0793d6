// Turns a lowered graph into machine code for an x86-64 processor.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include <atomic>
#include <vector>
#include "absl/status/statusor.h"
#include "codegen/graph/graph.h"
#include "codegen/llvm/disk_cache.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
}  // namespace llvm

namespace stillframe::codegen::cpu {

class Target {
 public:
  // `cpu` is one of LLVM's names, such as "x86-64-v3", or empty for this machine's processor.
  static absl::StatusOr<std::unique_ptr<Target>> Create(const std::string& cpu = "");
  ~Target();

  struct Object {
    std::string bytes;  // It refers only to the runtime's imports.
    bool is_from_disk = false;
  };
  // Several threads may call it at once.
  absl::StatusOr<Object> Compile(const ir::Graph& lowered, const DiskCache& cache = {});

  struct Listing {
    std::string llvm_ir;  // As it is given to LLVM.
    std::string assembly;
  };
  absl::StatusOr<Listing> List(const ir::Graph& lowered);

  std::string cpu() const;
  int vector_bits() const;
  static std::string LlvmVersion();

  // For tests: while it is set, LLVM fails on every graph.
  std::atomic<bool> is_faulty = false;

 private:
  explicit Target(std::unique_ptr<llvm::TargetMachine> machine);
  bool Has(const char* features) const;
  llvm::Module& Emit(llvm::LLVMContext& context, const ir::Graph& lowered) const;
  absl::StatusOr<Object> CompileIn(llvm::LLVMContext& context, const ir::Graph& lowered,
                                   const DiskCache& cache);

  std::unique_ptr<llvm::TargetMachine> TakeMachine();

  std::unique_ptr<llvm::TargetMachine> machine_;  // Only looked at: compiling changes one.
  std::vector<std::unique_ptr<llvm::TargetMachine>> idle_machines_;
  std::mutex mutex_;
};

}  // namespace stillframe::codegen::cpu
