// Emits maths functions with exactly the host's bits, for scalar code and vectorised loops.
//
// They call the host's own loop on one element or one vector, unless rounded_math.h has a faster
// form with the same result. They leave the floating-point flags undefined, so kernels do not use
// them; see targets/cpu/tiles.h.
#pragma once

#include "codegen/ir/graph.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

// The node must satisfy `UsesHostLoop`.
llvm::Value* EmitHostMath(Emitter& emit, const ir::Node& node,
                          llvm::ArrayRef<llvm::Value*> operands);

// The node must satisfy `IsSimplePower`. The result has the bits of the C library's `pow`.
llvm::Value* EmitSimplePower(Emitter& emit, const ir::Node& node,
                             llvm::ArrayRef<llvm::Value*> operands);

}  // namespace stillframe::codegen
