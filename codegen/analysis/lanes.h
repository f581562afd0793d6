// What becomes of a loop's values and branches if several trips run at once, one in each lane.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "codegen/analysis/counted_loop.h"

namespace stillframe::ir {

// How a value differs from one lane to the next: not at all, by a fixed step, or in any way.
enum class Spread : uint8_t { kUniform, kLinear, kVarying };

// How a parameter that is no counter gets from trip to trip. A sum has at most one term a trip.
enum class Carry : uint8_t { kSum, kLast, kOther };
Carry CarryOf(const CountedLoop& counted, int parameter);

class LaneAnalysis {
 public:
  explicit LaneAnalysis(const CountedLoop& counted);

  Spread Of(const Value* value) const;
  // Whether the lanes can get to the block's end, or to the loop's head, at different times.
  bool IsSplit(const Node* label) const { return split_.contains(label); }
  // Whether some lanes may take each side of the `if`, and stay in the loop.
  bool Diverges(const Node& branch) const;
  // Whether no lane leaves the label by a jump past it.
  bool Reunites(const Node& label) const;

 private:
  void Visit(const Node& node);
  void Receive(const Node& jump, const Node& label);
  Spread OfResult(const Node& node) const;
  void Raise(const Value* value, Spread spread);

  const CountedLoop& counted_;
  std::vector<const Node*> nodes_;
  std::vector<const Node*> jumps_;
  absl::flat_hash_map<const Value*, Spread> spreads_;
  absl::flat_hash_set<const Node*> split_;
  bool changed_ = true;
};

}  // namespace stillframe::ir
