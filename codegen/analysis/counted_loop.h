// Recognises counted loops, which step an induction variable by a constant towards a bound.
//
// The loop passes and the vectorising emitter work only on such loops, since they need the number
// of iterations in advance. The analysis applies both before and after lowering.
#pragma once

#include <optional>
#include <vector>

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// The loop's region has an optional poll, then scalar code, and then an `if` that compares the
// counter with a bound. The first side of that `if` is the body, and holds the only `continue`.
struct CountedLoop {
  static std::optional<CountedLoop> Of(Node* loop);

  const Values& parameters() const { return loop->regions[0]->parameters; }
  Region* body() const { return test->regions[0]; }
  // Whether the value is defined inside the loop.
  bool Defines(const Value* value) const;
  // Whether the body has a jump to a label outside the loop.
  bool BreaksOut() const;
  // Whether control always leaves the loop once it has entered this region of the body.
  bool Leaves(const Region& region) const;
  // Visits the nodes of an iteration, except for the sides of branches that leave the loop.
  void WalkIteration(absl::FunctionRef<void(Node*)> visit) const;

  Node* loop;
  Node* poll;   // It may be null.
  Node* test;   // The `if`.
  Node* next;   // The `continue`.
  int counter;  // The counter's index among the parameters.
  Value* bound;
  // For each parameter, what an iteration adds to it, if that is a constant.
  std::vector<std::optional<int64_t>> steps;
};

// The region in which the value is defined, or null for a constant.
const Region* DefiningRegion(const Value* value);

// Whether every jump inside the block or loop stays inside it.
bool IsClosed(const Node& label);

// Matches `i < 0 ? i + n : i`, which is how a negative index counts from the end of its axis.
// Returns `i`, or null if the node is something else.
Value* WrappedIndex(const Node& node);

}  // namespace stillframe::ir
