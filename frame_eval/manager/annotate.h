// Describes in words what the passes have made of each source line of a region.
//
// `sf.explain` shows these notes beside the source, and draws the parts as a picture of the graph.
#pragma once

#include <string>
#include <vector>

#include "codegen/ir/graph.h"

namespace stillframe {

// A remark on one source line. `_explain/model.py` chooses how to show it from its `kind`.
struct Note {
  ir::SourceLocation place;
  std::string kind;
  std::string text;
  std::string remedy;
  int part = -1;  // The index of the part that it describes, if any.
};

// A box in the picture of the graph: a kernel, a loop, a call or a break. Its notes say which.
struct Part {
  int loop = -1;             // The index of the loop that contains it, if any.
  std::vector<int> sources;  // The parts whose results it reads.
};

struct Annotation {
  std::vector<Note> notes;
  std::vector<Part> parts;  // In the program's order.
};

// `graph` must have been through the passes. `has_vectors` says whether the processor has AVX2.
Annotation Annotate(const ir::Graph& graph, bool has_vectors);

// Adds notes that say where each kernel and loop of a region for the NPU runs, and why.
void AddPlacement(const ir::Graph& lowered, Annotation& annotation);

}  // namespace stillframe
