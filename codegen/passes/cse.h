// Common subexpression elimination for expensive work on arrays.
//
// NumPy code often spells out `np.exp(x)` or a product twice. The builder merges only scalar
// operations and views, since the contents of an array can change. This pass lets an earlier result
// stand in for a later one when no write lies between them and the program cannot tell the two
// arrays apart. Each of the source lines still gets its warning.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void EliminateCommonSubexpressions(Graph& graph);

}  // namespace stillframe::ir
