// Emits maths functions as calls: to SLEEF for whole vectors, and to the C library for single
// lanes.
//
// SLEEF is the fallback for a processor without FMA, which the in-line forms need. The C library
// computes the lanes with special arguments, for all the vector forms.
#pragma once

#include <string>

#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

// The scalar function's name in the import table.
std::string MathImportName(std::string_view function, DType dtype);

// Returns `results` with the lanes of `mask` computed again by the op's scalar function, which is
// right for every argument and raises exactly the errors that it should.
llvm::Value* PatchLanes(Emitter& emit, ir::Op op, DType dtype,
                        llvm::ArrayRef<llvm::Value*> operands, llvm::Value* results,
                        llvm::Value* mask);

// Calls SLEEF if it has the function, and otherwise calls the scalar function for each lane.
llvm::Value* CallLibrary(Emitter& emit, ir::Op op, DType dtype,
                         llvm::ArrayRef<llvm::Value*> operands);

}  // namespace stillframe::codegen
