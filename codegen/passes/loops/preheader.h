// Builds code in the preheader of a counted loop: its number of iterations, its invariants, and the
// bounds of its indices.
//
// The loop passes use it to turn a fact about all iterations into one condition, which is computed
// before the loop.
#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "codegen/analysis/counted_loop.h"
#include "codegen/ir/builder.h"

namespace stillframe::ir {

// While a `Preheader` exists, the loop is detached from its region, so that `builder` appends just
// before it. The destructor puts the loop back.
class Preheader {
 public:
  struct Bounds {
    Value* low;
    Value* high;
  };

  Preheader(Graph& graph, const CountedLoop& counted);
  Preheader(const Preheader&) = delete;
  Preheader& operator=(const Preheader&) = delete;
  ~Preheader();

  // Computes a loop-invariant value before the loop. Returns null if the value may change.
  Value* Invariant(Value* value);
  // The number of iterations, or null if the loop's bound may change.
  Value* iterations() const { return iterations_; }
  // Makes an inner loop's counters known to `BoundsOf`. Returns false if their range depends on the
  // outer iteration.
  bool Enter(const CountedLoop& inner) { return CountIterations(inner) != nullptr; }

  // The bounds of an int64 over all iterations. They are valid if `condition` holds, since nothing
  // then wraps around.
  std::optional<Bounds> BoundsOf(Value* value);
  // Bounds a sum, a difference or a product, and requires that it does not wrap around.
  Bounds Combine(Op op, const Bounds& left, const Bounds& right);

  // `condition` is the conjunction of everything that has been required.
  void Require(Value* holds) { condition_ = builder.And(condition_, holds); }
  Value* condition() const { return condition_; }

  Builder builder;

 private:
  Value* CountIterations(const CountedLoop& counted);
  Value* Checked(Op op, Value* left, Value* right);
  std::optional<Bounds> BoundsOfResult(const Node& node);

  const CountedLoop& counted_;
  Value* condition_;
  Value* iterations_;
  absl::flat_hash_map<const Value*, Value*> invariants_;
  absl::flat_hash_map<const Value*, std::optional<Bounds>> bounds_;
};

}  // namespace stillframe::ir
