// Turns an array operation, with everything that is fused into it, into a kernel and its launch.
#pragma once

#include "codegen/passes/lowering/lowered_values.h"

namespace stillframe::ir {

// `root` is a map, a reduction or an assignment. `output` has the shape of a map or an assignment's
// target; for a reduction it has the operand's shape with stride 0 along the reduced axes, and no
// data if the result is a scalar, which is then returned.
Value* LaunchKernel(LoweredValues& values, const Node& root, const StoredArray& output, Exit* exit);

}  // namespace stillframe::ir
