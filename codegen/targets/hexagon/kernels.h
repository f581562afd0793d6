// Declares the NPU's two `KernelEmitter` functions. One uses only the scalar unit, and can emit any
// of the NPU's kernels. The other uses HVX vectors where it can.
#pragma once

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::hexagon {

llvm::Function* EmitScalarKernel(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel);

// Falls back on `EmitScalarKernel` if `ChooseSchedule` finds no vector form.
llvm::Function* EmitKernel(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel);

}  // namespace stillframe::codegen::hexagon
