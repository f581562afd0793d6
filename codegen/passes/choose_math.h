// Chooses the implementation of each maths function, such as `exp` or `sin`.
//
// By default a function calls the host's own loop, and so gives NumPy's bits. Our own forms are
// faster and are accurate to 4 ULP. They are used under `fastmath`, in gradients, on the NPU, and
// wherever the host has no loops to call.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// Makes the maths functions among these nodes, and in their regions, use our own forms.
void ApproximateMath(const std::vector<Node*>& nodes);

void ChooseMath(Graph& graph);

}  // namespace stillframe::ir
