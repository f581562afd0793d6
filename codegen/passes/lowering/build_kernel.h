// Turns an array operation, with everything that is fused into it, into a kernel and its launch.
//
// This is the part of lowering that carries out what fusion has decided. Views of fused values are
// pushed down to the loads, and axes that all the arrays traverse contiguously become one loop.
#pragma once

#include "codegen/passes/lowering/lowered_values.h"

namespace stillframe::ir {

// `root` is a map, a reduction or an assignment. For a map or an assignment, `output` is the array
// to write. For a reduction, it has the operand's shape, with a stride of 0 along the reduced axes.
// If the reduction gives a scalar, `output` has no data and the scalar is returned.
Value* LaunchKernel(LoweredValues& values, const Node& root, const StoredArray& output, Exit* exit);

}  // namespace stillframe::ir
