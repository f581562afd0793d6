// Finds the order in which the host's BLAS adds the terms of a small product, so that inline code
// can follow that order and give the same bits.
//
// The order follows from the shape and the strides, and never from the data. If two terms are huge
// and opposite and the others are 1, the result counts the terms that were added after those two
// had met, and that gives the tree. Further trials show which multiplications are fused. The order
// is accepted only if it then reproduces BLAS's results on random data.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

#include "runtime/dtype.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {

// A real product with a result in C order. Its strides count elements, and are not negative.
struct ProductLayout {
  DType dtype;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  std::array<int64_t, 2> left_strides;
  std::array<int64_t, 2> right_strides;
  // The factors may start at the same address. BLAS has a separate routine for a matrix times its
  // own transpose, so that case is tried too.
  bool may_alias;

  auto operator<=>(const ProductLayout&) const = default;
};

// How one element of the result is summed.
struct TermOrder {
  // An operand below the product's depth names that term. The operand `depth + i` names the result
  // of addition `i`.
  struct Addition {
    int first;
    int second;
    bool is_fused;  // `second` is a term, which is not rounded before it is added.

    bool operator==(const Addition&) const = default;
  };
  // Where a +0 is added, which decides the sign of a result that is zero.
  enum class Zero : uint8_t { kNowhere, kFusedWithTerms, kLast };

  // The order that starts from +0 and adds the terms from first to last.
  static TermOrder Sequential(int depth, bool is_fused);

  // `multiply(term)`, `multiply_add(term, sum)` and `add(sum, sum)` do the arithmetic.
  template <typename Number>
  Number Evaluate(Number plus_zero, auto multiply, auto multiply_add, auto add) const {
    const int depth = static_cast<int>(additions.size()) + 1;
    std::array<Number, tuning::kMostDepthInLine> sums = {};
    const auto value = [&](int operand) -> Number {
      if (operand >= depth) return sums[operand - depth];
      return zero == Zero::kFusedWithTerms ? multiply_add(operand, plus_zero) : multiply(operand);
    };
    int count = 0;
    for (const auto& [first, second, is_fused] : additions) {
      const Number so_far = value(first);
      sums[count++] = is_fused ? multiply_add(second, so_far) : add(so_far, value(second));
    }
    const Number total = value((2 * depth) - 2);
    return zero == Zero::kLast ? add(total, plus_zero) : total;
  }

  bool operator==(const TermOrder&) const = default;

  std::vector<Addition> additions;
  Zero zero = Zero::kLast;
};

// Returns the order for each element of the result, or none at all if no order reproduces the
// host's results. The answer is cached, and the reference stays valid for the life of the process.
const std::vector<TermOrder>& FindProductOrder(const ProductLayout& layout);

}  // namespace stillframe::runtime
