// Emits a kernel as explicit vectors along its innermost loop.
//
// The floating-point operations are LLVM's constrained ones, so the hardware flags after a kernel
// are exact: nothing is speculated or masked away, and comparisons are quiet. The lanes past the
// end of a row repeat the vector's first, and so raise nothing of their own.
#pragma once

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::cpu {

llvm::Function* EmitKernel(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel);

// The same results, with each step's arithmetic errors reported apart.
llvm::Function* EmitCheckedKernel(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel);

}  // namespace stillframe::codegen::cpu
