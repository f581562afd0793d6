// Finds the elements that a loop reads and writes, with indices that are affine in its counters.
//
// This is the input to the dependence analysis in independence.h. Views are looked through, so that
// accesses by different slices of one array can be compared.
#pragma once

#include <optional>
#include <vector>

#include "codegen/passes/loops/preheader.h"

namespace stillframe::ir {

// An affine index: a constant plus multiples of the loop's counters and of loop-invariant values.
struct Linear {
  struct Term {
    Value* value;
    int64_t factor;

    bool operator==(const Term&) const = default;
  };

  // Whether the two differ at most in their constants.
  bool HasTermsOf(const Linear& other) const;
  bool SameAs(const Linear& other) const { return constant == other.constant && HasTermsOf(other); }

  absl::InlinedVector<Term, 2> terms;
  int64_t constant = 0;
  int64_t slope = 0;  // What one iteration adds to the index.
  Values wrapped;     // The form is valid only if none of these indices is negative.
};

struct Access {
  bool SameElementAs(const Access& other) const;

  Node* node;
  Value* array;  // It is defined before the loop, and is not a `kView`.
  bool is_write;
  // The index along each axis. It is absent for a slice, and for an index that depends on data or
  // on an inner loop.
  std::vector<std::optional<Linear>> indices;
};

// Returns the accesses in program order, leaving out arrays that an iteration makes for itself. It
// returns nothing if the loop touches memory in other ways, or if an array's identity is unknown.
std::optional<std::vector<Access>> FindAccesses(const CountedLoop& counted, Preheader& before);

}  // namespace stillframe::ir
