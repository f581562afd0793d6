// Emits vector code that gives exactly the bits of the GNU C library's float64 functions, in most
// lanes. That is faster than a NumPy loop which calls the library for each element.
//
// The library's error is known to be only a little above half an ULP. So it returns the correctly
// rounded result, unless the true one is nearly halfway between two floats. These forms compute
// some ten bits more than a float has, and so can tell in which lanes that may be the case. Those
// lanes, and special arguments, are left to the library. The forms raise no error, and need a fused
// multiply-add.
#pragma once

#include <optional>

#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

struct Rounded {
  llvm::Value* value;
  llvm::Value* is_doubtful;  // The library must compute these lanes, in which `value` is garbage.
};

// Whether such a form can stand in for the host's loop. For a power, pass the exponent if it is
// constant.
bool HasRoundedForm(const VectorUnit& unit, ir::Op op, DType dtype, std::optional<double> exponent);

Rounded EmitRounded(Emitter& emit, ir::Op op, llvm::Value* x, std::optional<double> exponent);

}  // namespace stillframe::codegen
