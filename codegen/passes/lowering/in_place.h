// Lets a kernel's result take the place of a temporary that the kernel is the last to read, if it
// reads each element just where it writes one. It needs the releases of buffer planning.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void ComputeInPlace(Graph& lowered);

}  // namespace stillframe::ir
