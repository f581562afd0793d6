// NumPy computes every element of every operation, and so warns of errors in elements that the
// program never uses. These passes keep the later ones from losing such warnings.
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

// Records the program's order of the nodes, in which their warnings are to be given.
void NumberErrorSources(Graph& graph);

}  // namespace stillframe::ir
