// Turns a lowered graph into machine code.
//
// A target derives from `Compiler` and supplies the LLVM IR. This class does what is the same for
// all targets: it consults the disk cache, turns LLVM's failures into a status, and compiles a
// large module in parts on several threads.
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
  // Several threads may call this at once. If `threads` is not 0, a large module is compiled in
  // parts on up to that many. The result is then a bundle (see parts.h), which only `LoadedRegion`
  // can load.
  absl::StatusOr<Object> Compile(const ir::Graph& lowered, const DiskCache& cache = {},
                                 int threads = 0);

  struct Listing {
    std::string llvm_ir;  // Before any of LLVM's passes.
    std::string assembly;
  };
  // Compiles the graph to text, for people to read.
  absl::StatusOr<Listing> List(const ir::Graph& lowered);

 protected:
  explicit Compiler(std::unique_ptr<llvm::TargetMachine> machine);

  // Fills the module with the graph's LLVM IR.
  virtual EmittedKernels Emit(llvm::Module& module, const ir::Graph& lowered) const = 0;
  // Turns an object file into what the device loads.
  virtual absl::StatusOr<std::string> Finish(std::string object) const { return object; }

  const llvm::TargetMachine& machine() const { return *machine_; }

 private:
  llvm::Module& NewModule(llvm::LLVMContext& context) const;
  absl::StatusOr<std::string> ToObject(llvm::Module& module, Effort effort);
  absl::StatusOr<std::string> CompileParts(const Partition& partition, int threads);
  std::unique_ptr<llvm::TargetMachine> TakeMachine();

  // Compiling changes a target machine, so this one is only a template. Each compilation takes a
  // copy from `idle_machines_`, which the mutex guards.
  std::unique_ptr<llvm::TargetMachine> machine_;
  std::vector<std::unique_ptr<llvm::TargetMachine>> idle_machines_;
  std::mutex mutex_;
  FunctionCache functions_;
};

}  // namespace stillframe::codegen
