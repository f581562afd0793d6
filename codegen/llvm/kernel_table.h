// Emits each distinct kernel of a module once.
//
// Extents, pointers and strides are arguments of a kernel, so many launches can share its code.
// Each kernel also gets a constant `runtime::KernelInfo`, from which the runtime decides how to run
// it.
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

  // Emits the kernel, unless an equal one with the same name has been emitted before.
  const Entry& Find(Emitter& emit, const ir::Kernel& kernel, const std::string& name);
  EmittedKernels All() const;

 private:
  KernelEmitter emit_kernel_;
  std::map<std::string, std::map<ir::Kernel, Entry>> entries_;
};

}  // namespace stillframe::codegen
