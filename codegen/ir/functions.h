// Lets a graph hold several functions, which share its inputs and may call one another.
//
// The graph begins with a chain of tests, each of which asks whether a certain function is the one
// being run. The code at the end of the chain is function 0, where the region is entered. So a pass
// needs to know nothing of functions, and the back end emits each as a machine function of its own.
#pragma once

#include <vector>

#include "codegen/ir/builder.h"

namespace stillframe::ir {

// Puts a test for the function in front of all that the graph has so far, and moves the builder to
// the function's empty body.
void AddFunction(Builder& builder, int number);

// If the node is one of those tests, returns its function's number, and otherwise 0.
int FunctionTestedBy(const Node& node);

// The bodies of the graph's functions, by number.
std::vector<const Region*> FunctionsOf(const Graph& graph);

}  // namespace stillframe::ir
