// What the passes have made of each line of a region, in words.
#pragma once

#include <string>
#include <vector>

#include "codegen/ir/graph.h"

namespace stillframe {

// `_explain/model.py` has the kinds.
struct Note {
  ir::SourceLocation place;
  std::string kind;
  std::string text;
  std::string remedy;
  int part = -1;
};

// A box in the picture of the graph. Its notes say what it is.
struct Part {
  int loop = -1;  // The part that it is in.
  std::vector<int> sources;
};

struct Annotation {
  std::vector<Note> notes;
  std::vector<Part> parts;  // In the program's order.
};

// `graph` has been through the passes.
Annotation Annotate(const ir::Graph& graph, bool has_vectors);

// For a region that was meant for the NPU: where each kernel and loop runs, and why.
void AddPlacement(const ir::Graph& lowered, Annotation& annotation);

}  // namespace stillframe
