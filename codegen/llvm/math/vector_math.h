// Emits our own maths functions, which are used where the host's bits are not needed.
//
// Each is within 4 ULP and raises exactly the errors that it should. A lane's result depends on
// neither its neighbours nor the width of the vector. Most are emitted in line, because a call of
// SLEEF spills a fused kernel's registers and has to save the flags, which makes it 2 to 5 times
// slower than NumPy's own loops.
#pragma once

#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

llvm::Value* EmitMathFunction(Emitter& emit, ir::Op op, DType dtype,
                              llvm::ArrayRef<llvm::Value*> operands);

}  // namespace stillframe::codegen
