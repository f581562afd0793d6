// Runs a sum in NumPy's order on several threads.
//
// The sum is cut only where NumPy's own order has a boundary, between subtrees or between
// bufferfuls (see pairwise_sum.h), so the threads do not change its bits.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "runtime/kernels/nest.h"
#include "runtime/kernels/pairwise_sum.h"
#include "runtime/math/fp_errors.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

// Returns the bounds of all the subtrees at one depth. There are at most `most` of them, and each
// has more terms than a leaf.
std::vector<int64_t> Subtrees(int64_t terms, int64_t most) {
  std::vector<int64_t> bounds = {0, terms};
  for (int64_t count = 2; count <= most && terms / count > 2 * kTermsInLeaf; count *= 2) {
    std::vector<int64_t> finer = {0};
    for (size_t i = 1; i < bounds.size(); ++i)
      finer.insert(finer.end(), {bounds[i - 1] + FirstHalf(bounds[i] - bounds[i - 1]), bounds[i]});
    bounds = std::move(finer);
  }
  return bounds;
}

std::vector<int64_t> Bufferfuls(int64_t terms) {
  std::vector<int64_t> bounds;
  for (int64_t bound = 0; bound < terms; bound += kNumpyBufferSize) bounds.push_back(bound);
  bounds.push_back(terms);
  return bounds;
}

}  // namespace

uint32_t Nest::SumRange(int64_t begin, int64_t end, int64_t& total) const {
  const int64_t terms_in_iteration = Elements() / extent(0);
  const int64_t first_iteration = begin / terms_in_iteration;
  Arguments arguments =
      Slice(0, first_iteration, (end + terms_in_iteration - 1) / terms_in_iteration);
  arguments[PointerSlot(0)] = std::bit_cast<int64_t>(&total);
  Nest range = With(arguments.data());
  range.first_term_ = begin - (first_iteration * terms_in_iteration);
  range.term_count_ = end - begin;
  return range.Call();
}

uint32_t Nest::RunExactSum(int threads) const {
  const bool is_buffered = info_->combiner == Combiner::kBufferedSum;
  const int64_t most_ranges = extent(0) / tuning::kLeastIterationsInRange;
  threads = static_cast<int>(std::min<int64_t>(threads, Work() / tuning::kWorkPerThread));
  if (threads == 1 || (is_buffered && Elements() / kNumpyBufferSize >= most_ranges)) return Call();
  const int64_t most_parts = std::min<int64_t>(Work() / tuning::kWorkPerThread,
                                               int64_t{tuning::kSumPartsPerThread} * threads);
  const std::vector<int64_t> bounds = is_buffered
                                          ? Bufferfuls(Elements())
                                          : Subtrees(Elements(), std::min(most_parts, most_ranges));
  std::vector<int64_t> totals(bounds.size() - 1);
  const int64_t parts = std::min(most_parts, std::ssize(totals));
  std::atomic<uint32_t> errors = 0;
  ParallelFor(threads, static_cast<int>(parts), [&](int64_t part) {
    const int64_t count = std::ssize(totals);
    for (int64_t i = count * part / parts; i < count * (part + 1) / parts; ++i) {
      if (const uint32_t found = SumRange(bounds[i], bounds[i + 1], totals[i])) errors |= found;
    }
  });
  TakeFpErrors();
  const auto dtype = static_cast<DType>(info_->output_dtype);
  if (is_buffered) {
    for (size_t next = 1; next < totals.size(); ++next) {
      totals[1] = totals[next];
      Combine(Combiner::kAdd, dtype, totals.data(), 2);
    }
  } else {
    Combine(Combiner::kAdd, dtype, totals.data(), static_cast<int>(totals.size()));
  }
  std::memcpy(Array(0).data, totals.data(), Array(0).item_size);
  return errors | TakeFpErrors();
}

}  // namespace stillframe::runtime
