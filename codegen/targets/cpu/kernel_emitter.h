// Emits a kernel for the CPU, with explicit vectors along its innermost loop.
//
// It uses LLVM's constrained floating-point operations, so the hardware flags after a kernel are
// exact: nothing is speculated or masked away, and comparisons are quiet. Lanes past the end of a
// row repeat the first lane of their vector, and so raise no error of their own.
#pragma once

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::cpu {

llvm::Function* EmitKernel(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel);

// Emits a form that gives the same results, and reports the arithmetic errors of each step apart.
llvm::Function* EmitCheckedKernel(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel);

}  // namespace stillframe::codegen::cpu
