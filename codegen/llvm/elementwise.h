// Emits each elementwise operation with the meaning that NumPy gives it.
//
// LLVM's instructions differ from NumPy in the corner cases, such as division by zero, long shifts,
// NaNs and casts that are out of range. Scalar code, vectorised loops and the kernels of both
// targets all come here, so that they agree on those.
#pragma once

#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

// The operands may be scalars or vectors. `dtype` is the dtype of the last operand.
llvm::Value* EmitElementwise(Emitter& emit, ir::Op op, DType dtype, DType result,
                             llvm::ArrayRef<llvm::Value*> operands);

}  // namespace stillframe::codegen
