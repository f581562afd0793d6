// Computes, before a counted loop, what is known there of its trips.
#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "codegen/analysis/counted_loop.h"
#include "codegen/ir/builder.h"

namespace stillframe::ir {

// The loop is out of its region for as long as this lives, and `builder` appends in its place.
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

  // The value as it is on every trip, or null if that may change.
  Value* Invariant(Value* value);
  // Null if the bound may change.
  Value* iterations() const { return iterations_; }
  // Lets `BoundsOf` know an inner loop's counters, unless they depend on the outer trip.
  bool Enter(const CountedLoop& inner) { return CountIterations(inner) != nullptr; }

  // Of an int64 over all trips. They hold if `condition` does, since nothing then wraps.
  std::optional<Bounds> BoundsOf(Value* value);
  Bounds Combine(Op op, const Bounds& left, const Bounds& right);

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
