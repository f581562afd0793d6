// The NPU's `KernelEmitter`s.
#pragma once

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::hexagon {

llvm::Function* EmitScalarKernel(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel);

// In HVX vectors, if its schedule allows.
llvm::Function* EmitKernel(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel);

}  // namespace stillframe::codegen::hexagon
