// The kernels of a module, each emitted once, with the constants that describe them to the runtime.
#pragma once

#include <map>

#include "codegen/ir/kernel.h"
#include "codegen/llvm/region_emitter.h"

namespace stillframe::codegen {

class KernelTable {
 public:
  struct Entry {
    llvm::Function* function;
    llvm::GlobalVariable* info;
  };

  explicit KernelTable(KernelEmitter emit_kernel) : emit_kernel_(emit_kernel) {}

  // Equal kernels share their code if they have the same name.
  const Entry& Find(Emitter& emit, const ir::Kernel& kernel, const std::string& name);
  EmittedKernels All() const;

 private:
  KernelEmitter emit_kernel_;
  std::map<std::string, std::map<ir::Kernel, Entry>> entries_;
};

}  // namespace stillframe::codegen
