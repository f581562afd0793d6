// Lowering: replaces arrays by buffers, pointers and strides, and array operations by kernel
// launches. A target then has only scalars, control flow and kernels to emit.
//
// It also fixes the calling convention of a compiled region. An array input takes the slots
// (buffer, data, strides...), and its sizes are inputs of their own. An array in a snapshot takes
// the slots (buffer, is_whole, data, shape..., strides...). Exits and snapshots keep their ids.
#pragma once

#include <memory>

#include "codegen/ir/graph.h"

namespace stillframe::ir {

std::unique_ptr<Graph> Lower(const Graph& graph);

}  // namespace stillframe::ir
