// Turns a lowered graph into machine code. Each target derives from it.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/ir/graph.h"
#include "codegen/llvm/disk_cache.h"
#include "codegen/llvm/parts.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
}  // namespace llvm

namespace stillframe::codegen {

class Compiler {
 public:
  virtual ~Compiler();

  struct Object {
    std::string bytes;  // What the target's device loads.
    bool is_from_disk = false;
  };
  // Several threads may call it at once. With a number of `threads` to work on, it may give a
  // bundle, which only `LoadedRegion` takes.
  absl::StatusOr<Object> Compile(const ir::Graph& lowered, const DiskCache& cache = {},
                                 int threads = 0);

  struct Listing {
    std::string llvm_ir;  // As it is given to LLVM.
    std::string assembly;
  };
  absl::StatusOr<Listing> List(const ir::Graph& lowered);

 protected:
  explicit Compiler(std::unique_ptr<llvm::TargetMachine> machine);

  virtual EmittedKernels Emit(llvm::Module& module, const ir::Graph& lowered) const = 0;
  // Makes an object file into what the device loads.
  virtual absl::StatusOr<std::string> Finish(std::string object) const { return object; }

  const llvm::TargetMachine& machine() const { return *machine_; }

 private:
  llvm::Module& NewModule(llvm::LLVMContext& context) const;
  absl::StatusOr<std::string> ToObject(llvm::Module& module, bool is_glue);
  absl::StatusOr<std::string> CompileParts(const Partition& partition, int threads);
  std::unique_ptr<llvm::TargetMachine> TakeMachine();

  std::unique_ptr<llvm::TargetMachine> machine_;  // Only looked at: compiling changes one.
  std::vector<std::unique_ptr<llvm::TargetMachine>> idle_machines_;
  std::mutex mutex_;
  KernelStore kernels_;
};

}  // namespace stillframe::codegen
