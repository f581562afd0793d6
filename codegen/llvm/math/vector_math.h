// Our own maths functions, for where the host's bits are not needed. Each is within 4 ULP, raises
// exactly the errors that it should, and gives a lane a result that depends on neither its
// neighbours nor the vector's width.
//
// Most are emitted in line. A call of SLEEF spills a fused kernel's registers and has to save the
// flags around it, which made it 2 to 5 times slower than NumPy's own loops.
#pragma once

#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

llvm::Value* EmitMathFunction(Emitter& emit, ir::Op op, DType dtype,
                              llvm::ArrayRef<llvm::Value*> operands);

}  // namespace stillframe::codegen
