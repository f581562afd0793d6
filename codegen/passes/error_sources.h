// Keeps dead code elimination and fusion from losing NumPy's warnings.
//
// NumPy computes every element of every operation, and so warns of arithmetic errors even in
// elements that the program never uses. An operation that could warn must therefore be computed in
// full.
#pragma once

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// Whether the node is an array operation that may have to warn of an arithmetic error.
bool IsErrorSource(const Node& node);

// Removes dead code. In a graph that gives warnings, it first marks as required the error sources
// that are unused, or of which fusion might compute only a part.
//
// The temporaries of a stencil are the exception, and get `Node::is_partly_used`. They are sums and
// products that are read through several slices, which together cover nearly all of them, and
// storing them would cost more than the whole stencil.
void RequireErrorSources(Graph& graph);

// Numbers the nodes in program order, so that warnings come in that order even after fusion.
void NumberErrorSources(Graph& graph);

}  // namespace stillframe::ir
