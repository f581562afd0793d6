#include "runtime/kernels/pairwise_sum.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace stillframe::runtime {
namespace {

constexpr int kPartialSums = 8;

template <typename T>
T Read(const char* terms, int64_t index) {
  T term;
  std::memcpy(&term, terms + (index * sizeof(T)), sizeof(T));
  return term;
}

}  // namespace

template <typename T>
void PairwiseSum<T>::Begin(PairwiseSum* sum, int64_t count, int64_t parts, SumOrder order,
                           const KernelReport* report) {
  const bool is_narrowed = report != nullptr && report->term_count > 0;
  sum->total_ = {};
  sum->parts_ = parts;
  sum->to_skip_ = is_narrowed ? report->first_term * parts : 0;
  sum->after_tree_ = (is_narrowed ? report->term_count : count) * parts;
  sum->tree_size_ = order == SumOrder::kBuffered ? kNumpyBufferSize * parts : sum->after_tree_;
  sum->depth_ = 0;
  sum->is_in_lanes_ = order == SumOrder::kInLanes;
  sum->lanes_ = {};
  if (!sum->is_in_lanes_) sum->BeginTree();
}

template <typename T>
int64_t PairwiseSum<T>::Add(PairwiseSum* sum, char* terms, int64_t count) {
  if (sum->is_in_lanes_) {
    const int64_t taken = sum->AddInLanes(terms, count);
    if (taken < count)
      std::memmove(terms, terms + (taken * sizeof(T)), (count - taken) * sizeof(T));
    return count - taken;
  }
  count *= sum->parts_;
  int64_t taken = std::min(sum->to_skip_, count);
  sum->to_skip_ -= taken;
  while (sum->leaf_size_ != 0 && taken + sum->leaf_size_ <= count) {
    const Total total = sum->AddLeaf(terms + (taken * sizeof(T)));
    taken += sum->leaf_size_;
    sum->Ascend(total);
  }
  if (sum->leaf_size_ == 0) return 0;
  std::memmove(terms, terms + (taken * sizeof(T)), (count - taken) * sizeof(T));
  return (count - taken) / sum->parts_;
}

template <typename T>
PairwiseSum<T>::Total PairwiseSum<T>::AddLeaf(const char* terms) const {
  using Vector [[gnu::vector_size(kPartialSums * sizeof(T))]] = T;
  Total total = {};
  const int64_t whole = leaf_size_ / kPartialSums * kPartialSums;
  if (whole != 0) {
    Vector sums;
    std::memcpy(&sums, terms, sizeof(sums));
    for (int64_t first = kPartialSums; first < whole; first += kPartialSums) {
      Vector next;
      std::memcpy(&next, terms + (first * sizeof(T)), sizeof(next));
      sums += next;
    }
    if (parts_ == 1) {
      total[0] =
          ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
    } else {
      total = {(sums[0] + sums[2]) + (sums[4] + sums[6]),
               (sums[1] + sums[3]) + (sums[5] + sums[7])};
    }
  }
  for (int64_t index = whole; index < leaf_size_; index += parts_) {
    total[0] += Read<T>(terms, index);
    if (parts_ == 2) total[1] += Read<T>(terms, index + 1);
  }
  return total;
}

// Returns how many terms it has consumed. Here `after_tree_` counts the terms that are still to
// come.
template <typename T>
int64_t PairwiseSum<T>::AddInLanes(const char* terms, int64_t count) {
  using Vector [[gnu::vector_size(kEinsumBytes)]] = T;
  constexpr int64_t kLanes = kEinsumBytes / sizeof(T);
  constexpr int64_t kGroup = kLanes * kEinsumUnrolling;
  if (after_tree_ == 0) return count;
  Vector sums;
  std::memcpy(&sums, lanes_.data(), sizeof(sums));
  int64_t taken = 0;
  for (; taken + kGroup <= count; taken += kGroup) {
    for (int64_t offset = kGroup - kLanes; offset >= 0; offset -= kLanes) {
      Vector next;
      std::memcpy(&next, terms + ((taken + offset) * sizeof(T)), sizeof(next));
      sums += next;
    }
  }
  std::memcpy(lanes_.data(), &sums, sizeof(sums));
  if (count == after_tree_) {
    for (; taken < count; ++taken) lanes_[taken % kLanes] += Read<T>(terms, taken);
    total_[0] = lanes_[0] + lanes_[1];
    if constexpr (kLanes == 4) total_[0] += lanes_[2] + lanes_[3];
  }
  after_tree_ -= taken;
  return taken;
}

template <typename T>
void PairwiseSum<T>::BeginTree() {
  const int64_t size = std::min(tree_size_, after_tree_);
  after_tree_ -= size;
  Descend(size);
}

template <typename T>
void PairwiseSum<T>::Descend(int64_t size) {
  for (; size > kTermsInLeaf; size = FirstHalf(size))
    path_[depth_++].right_size = size - FirstHalf(size);
  leaf_size_ = size;
}

template <typename T>
void PairwiseSum<T>::Ascend(Total total) {
  const auto add = [](Total left, Total right) {
    return Total{left[0] + right[0], left[1] + right[1]};
  };
  while (depth_ > 0 && path_[depth_ - 1].right_size == 0) total = add(path_[--depth_].left, total);
  if (depth_ == 0) {
    total_ = add(total_, total);
    return BeginTree();
  }
  Node& node = path_[depth_ - 1];
  node.left = total;
  Descend(std::exchange(node.right_size, 0));
}

template class PairwiseSum<float>;
template class PairwiseSum<double>;

}  // namespace stillframe::runtime
