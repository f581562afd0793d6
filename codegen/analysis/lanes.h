// Divergence analysis for a loop whose iterations run together, one in each lane of a vector.
//
// It finds which values are the same in all lanes, and where the lanes' control flow may part. The
// vectoriser estimates costs from that, and the emitter decides which values need vectors and which
// branches need masks.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "codegen/analysis/counted_loop.h"

namespace stillframe::ir {

// How a value differs from one lane to the next: not at all, by a fixed step, or in any way.
enum class Spread : uint8_t { kUniform, kLinear, kVarying };

// How a loop parameter that is not a counter passes from one iteration to the next. `kSum` is a
// reduction to which each iteration adds at most one term. `kLast` is never read by an iteration,
// so only its last value matters.
enum class Carry : uint8_t { kSum, kLast, kOther };
Carry CarryOf(const CountedLoop& counted, int parameter);

class LaneAnalysis {
 public:
  explicit LaneAnalysis(const CountedLoop& counted);

  Spread Of(const Value* value) const;
  // Whether the lanes can get to the block's end, or to the loop's head, at different times.
  bool IsSplit(const Node* label) const { return split_.contains(label); }
  // Whether the lanes may take different sides of the `if`, where both sides stay in the loop.
  bool Diverges(const Node& branch) const;
  // Whether all the lanes that stay in the loop reconverge at this block or inner loop, because no
  // jump goes from inside it to an outer label.
  bool Reconverges(const Node& label) const;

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
