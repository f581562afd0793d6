// Recognises the loops whose trips can be counted beforehand, in a graph or in its lowered form.
#pragma once

#include <optional>
#include <vector>

#include "codegen/ir/graph.h"

namespace stillframe::ir {

// Its region is a poll, if it has one; then scalar code; then an `if` that compares a counter with
// a bound, and whose first side has the only `continue`.
struct CountedLoop {
  static std::optional<CountedLoop> Of(Node* loop);

  const Values& parameters() const { return loop->regions[0]->parameters; }
  Region* body() const { return test->regions[0]; }
  bool Defines(const Value* value) const;
  // Whether control can leave the body by a jump, other than to its next trip.
  bool BreaksOut() const;
  // Whether a region of the body never gets to the next trip.
  bool Leaves(const Region& region) const;
  // Visits what a trip runs on its way to the next.
  void WalkIteration(absl::FunctionRef<void(Node*)> visit) const;

  Node* loop;
  Node* poll;
  Node* test;
  Node* next;
  int counter;  // Among the parameters.
  Value* bound;
  // For each parameter, what a trip adds to it, if that is a constant.
  std::vector<std::optional<int64_t>> steps;
};

// The region in which the value is defined, or null for a constant.
const Region* HomeOf(const Value* value);

// Whether every jump inside the block or loop stays inside it.
bool IsClosed(const Node& label);

// If the node counts a negative index from the end of its axis, that index; otherwise null.
Value* WrappedIndex(const Node& node);

}  // namespace stillframe::ir
