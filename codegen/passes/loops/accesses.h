// The elements that a loop reads and writes, in terms of its counters.
#pragma once

#include <optional>
#include <vector>

#include "codegen/passes/loops/preheader.h"

namespace stillframe::ir {

// A constant and multiples of the loop's counters and of values from before it.
struct Linear {
  struct Term {
    Value* value;
    int64_t factor;

    bool operator==(const Term&) const = default;
  };

  bool HasTermsOf(const Linear& other) const;
  bool SameAs(const Linear& other) const { return constant == other.constant && HasTermsOf(other); }

  absl::InlinedVector<Term, 2> terms;
  int64_t constant = 0;
  int64_t slope = 0;  // What a trip adds to it.
  Values wrapped;     // It holds only if these indices are not negative.
};

struct Access {
  bool SameElementAs(const Access& other) const;

  Node* node;
  Value* array;  // From before the loop, and no view.
  bool is_write;
  // For each axis. Nothing for a slice, or for an index that follows from data or from an inner
  // loop.
  std::vector<std::optional<Linear>> indices;
};

// In program order, leaving out arrays that a trip makes for itself. Nothing if the loop touches
// memory in other ways, or cannot tell which array it has.
std::optional<std::vector<Access>> FindAccesses(const CountedLoop& counted, Preheader& before);

}  // namespace stillframe::ir
