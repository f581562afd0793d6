// Scalar code looks for arithmetic errors by testing each result for being finite. In a chain such
// as `a * b + c`, a result that is not finite makes the next one so too, so only the last needs
// testing: this pass moves the whole chain's reports behind that one test.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void MergeReports(Graph& graph);

}  // namespace stillframe::ir
