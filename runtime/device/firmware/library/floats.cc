// Implements the functions that kernels of floats call: one that works out arithmetic errors, and
// those that add in NumPy's pairwise order.
#include "runtime/device/firmware/abi.h"
#include "runtime/math/error_bits.h"

namespace stillframe::firmware {

// Infers the error of an operation whose result is not finite. The flags are not read, since LLVM
// does not keep them exact on this processor.
uint32_t ErrorsOf(double first, double second, double result, int32_t divides) asm("sf.errors_of");

uint32_t ErrorsOf(double first, double second, double result, int32_t divides) {
  if (__builtin_isnan(result))
    return __builtin_isnan(first) || __builtin_isnan(second) ? 0 : kInvalid;
  if (!__builtin_isfinite(first) || !__builtin_isfinite(second)) return 0;
  return divides != 0 && second == 0 ? kDivideByZero : kOverflow;
}

namespace {

constexpr int kPartialSums = 8;

template <typename Real>
Real Add(Real first, Real second, uint32_t& errors) {
  const Real sum = first + second;
  if (!__builtin_isfinite(sum)) errors |= ErrorsOf(first, second, sum, 0);
  return sum;
}

template <typename Real>
Real SumOfTerms(Real* terms, int32_t count, uint32_t& errors) {
  int32_t next = 1;
  if (count >= kPartialSums) {
    for (next = kPartialSums; next < count - (count % kPartialSums); ++next)
      terms[next % kPartialSums] = Add(terms[next % kPartialSums], terms[next], errors);
    for (int gap = 1; gap < kPartialSums; gap *= 2) {
      for (int i = 0; i < kPartialSums; i += 2 * gap)
        terms[i] = Add(terms[i], terms[i + gap], errors);
    }
  }
  for (; next < count; ++next) terms[0] = Add(terms[0], terms[next], errors);
  return terms[0];
}

template <typename Real>
int32_t Descend(PairwiseSum<Real>& sum, int32_t count) {
  while (count > PairwiseSum<Real>::kMostTerms) {
    const int32_t half = (count / 2) & -kPartialSums;
    sum.splits[sum.depth++].terms_on_right = count - half;
    count = half;
  }
  return sum.count = count;
}

template <typename Real>
int32_t BeginSum(PairwiseSum<Real>& sum, int32_t count) {
  sum.depth = 0;
  sum.terms[0] = 0;
  return Descend(sum, count);
}

template <typename Real>
int32_t TakeTerms(PairwiseSum<Real>& sum, uint32_t& errors) {
  Real total = SumOfTerms(sum.terms, sum.count, errors);
  while (sum.depth > 0 && sum.splits[sum.depth - 1].terms_on_right == 0)
    total = Add(sum.splits[--sum.depth].left, total, errors);
  sum.terms[0] = total;
  if (sum.depth == 0) return 0;
  auto& split = sum.splits[sum.depth - 1];
  const int32_t count = split.terms_on_right;
  split = {total, 0};
  return Descend(sum, count);
}

}  // namespace

#define SF_SUMS(Real, name)                                                                \
  int32_t SumBegin(PairwiseSum<Real>& sum, int32_t count) asm("sf.sum_begin." name);       \
  int32_t SumNext(PairwiseSum<Real>& sum, uint32_t& errors) asm("sf.sum_next." name);      \
  int32_t SumBegin(PairwiseSum<Real>& sum, int32_t count) { return BeginSum(sum, count); } \
  int32_t SumNext(PairwiseSum<Real>& sum, uint32_t& errors) { return TakeTerms(sum, errors); }
SF_SUMS(float, "f32")
SF_SUMS(double, "f64")

}  // namespace stillframe::firmware
