// Adds floats in the order that NumPy does, and so with its bits.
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
  // NumPy has taken the terms through its buffer. Each bufferful is a tree, and they are added in
  // turn.
  kBuffered,
  // These are `einsum`'s. It adds contiguous terms in one vector of `kEinsumBytes`, four vectors at
  // a time and from the last of those to the first. Other terms go from first to last.
  kInLanes,
  kSequential,
};

inline constexpr int kEinsumBytes = 16;
inline constexpr int kEinsumUnrolling = 4;
// So many terms are added from first to last in the first three orders.
inline constexpr int64_t kFewTerms = 7;

inline constexpr int64_t kTermsInLeaf = 128;
// NumPy's default, in elements.
inline constexpr int64_t kNumpyBufferSize = 8192;

constexpr int64_t FirstHalf(int64_t terms) { return terms / 2 / 8 * 8; }

// It lives on a kernel's stack, and has no constructor.
template <typename T>
class PairwiseSum {
 public:
  // `parts` is 2 for complex terms. A report, if there is one, may narrow the sum to a range.
  static void Begin(PairwiseSum* sum, int64_t count, int64_t parts, SumOrder order,
                    const KernelReport* report);
  // Takes the whole leaves at the start of `terms`. Moves the rest there, and returns their number.
  static int64_t Add(PairwiseSum* sum, char* terms, int64_t count);

 private:
  using Total = std::array<T, 2>;
  struct Node {
    int64_t right_size;  // 0 once its left half is in `left`.
    Total left;
  };

  Total AddLeaf(const char* terms) const;
  void Descend(int64_t size);
  void Ascend(Total total);
  void BeginTree();
  int64_t AddInLanes(const char* terms, int64_t count);

  Total total_;  // It comes first, where the kernel reads it.
  // These count real numbers.
  int64_t to_skip_;
  int64_t after_tree_;
  int64_t tree_size_;
  int64_t leaf_size_;  // 0 at the end.
  int64_t parts_;
  int depth_;
  bool is_in_lanes_;
  std::array<T, kEinsumBytes / sizeof(T)> lanes_;
  std::array<Node, 64> path_;
};

}  // namespace stillframe::runtime
