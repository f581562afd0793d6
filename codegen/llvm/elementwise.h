// NumPy's meaning of each elementwise op, for scalars and vectors alike.
#pragma once

#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

// `dtype` is that of the last operand.
llvm::Value* EmitElementwise(Emitter& emit, ir::Op op, DType dtype, DType result,
                             llvm::ArrayRef<llvm::Value*> operands);

}  // namespace stillframe::codegen
