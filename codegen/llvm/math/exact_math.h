// Maths functions with the host's bits, outside kernels: for scalars, and for the trips of a loop
// that run in vectors. They leave the floating-point flags undefined.
#pragma once

#include "codegen/ir/graph.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

// For a node that `UsesHostLoop`.
llvm::Value* EmitHostMath(Emitter& emit, const ir::Node& node,
                          llvm::ArrayRef<llvm::Value*> operands);

// For a node that `IsSimplePower`.
llvm::Value* EmitSimplePower(Emitter& emit, const ir::Node& node,
                             llvm::ArrayRef<llvm::Value*> operands);

}  // namespace stillframe::codegen
