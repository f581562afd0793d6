// Adds floats in the same order as NumPy, so that a sum has NumPy's bits.
//
// NumPy halves a run of terms, at a multiple of 8, until at most 128 are left. Such a leaf is added
// up in 8 partial sums. The tree follows from the length alone, so the terms can come in any
// portions, and threads can take subtrees. A complex term counts as two.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/kernels/error_tracking.h"

namespace stillframe::runtime {

enum class SumOrder : int64_t {
  kAny,
  kPairwise,
  // NumPy would pass the terms through its buffer. Each bufferful is summed as a tree, and the
  // trees' totals are added from first to last.
  kBuffered,
  // The last two orders are those of `einsum`. It adds contiguous terms into one vector of
  // `kEinsumBytes`, in groups of four vectors and backwards within a group. Other terms are added
  // from first to last.
  kInLanes,
  kSequential,
};

inline constexpr int kEinsumBytes = 16;
inline constexpr int kEinsumUnrolling = 4;
// With up to this many terms, the first three orders all add from first to last.
inline constexpr int64_t kFewTerms = 7;

inline constexpr int64_t kTermsInLeaf = 128;
// The default size of NumPy's buffer, in elements.
inline constexpr int64_t kNumpyBufferSize = 8192;

constexpr int64_t FirstHalf(int64_t terms) { return terms / 2 / 8 * 8; }

// The state of a sum in progress. It lives on a kernel's stack, so `Begin` stands in for a
// constructor.
template <typename T>
class PairwiseSum {
 public:
  // `parts` is 2 for complex terms. A report, if there is one, may narrow the sum to a range.
  static void Begin(PairwiseSum* sum, int64_t count, int64_t parts, SumOrder order,
                    const KernelReport* report);
  // Consumes the whole leaves at the start of `terms`. Moves the remaining terms to the start, and
  // returns how many they are.
  static int64_t Add(PairwiseSum* sum, char* terms, int64_t count);

 private:
  using Total = std::array<T, 2>;
  struct Node {
    int64_t right_size;  // This becomes 0 once the left half's total is in `left`.
    Total left;
  };

  Total AddLeaf(const char* terms) const;
  void Descend(int64_t size);
  void Ascend(Total total);
  void BeginTree();
  int64_t AddInLanes(const char* terms, int64_t count);

  Total total_;  // This must come first, because the kernel reads it there.
  // These sizes count real numbers, so a complex term counts as two.
  int64_t to_skip_;
  int64_t after_tree_;
  int64_t tree_size_;
  int64_t leaf_size_;  // This is 0 once the sum is complete.
  int64_t parts_;
  int depth_;
  bool is_in_lanes_;
  std::array<T, kEinsumBytes / sizeof(T)> lanes_;
  std::array<Node, 64> path_;
};

}  // namespace stillframe::runtime
