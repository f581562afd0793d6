// The maths functions. The commonest are emitted in line, which keeps a fused kernel's values in
// registers; the rest are library calls.
//
// Each is within 4 ULP, and a lane's result depends on neither its neighbours nor the vector's
// width. The in-line forms raise no invalid, overflow or division flag: an argument that should,
// or that they cannot reduce, goes to the scalar function.
#pragma once

#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

llvm::Value* EmitMathFunction(Emitter& emit, ir::Op op, DType dtype,
                              llvm::ArrayRef<llvm::Value*> operands);

}  // namespace stillframe::codegen
