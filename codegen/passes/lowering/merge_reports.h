// Merges the tests for arithmetic errors along a chain of scalar operations.
//
// Scalar code looks for errors by testing whether each result is finite. In a chain such as
// `a * b + c`, an infinity or a NaN propagates to the next result, so only the last one needs a
// test. The pass moves all the chain's reports into a rare branch behind that test.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

void MergeReports(Graph& graph);

}  // namespace stillframe::ir
