#include "runtime/kernels/product_order.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <tuple>

#include "runtime/kernels/matrix_product.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

template <typename T>
class Prober {
 public:
  explicit Prober(const ProductLayout& layout)
      : layout_(layout),
        depth_(static_cast<int>(layout.depth)),
        left_(Span(layout.rows, layout.depth, layout.left_strides)),
        right_(Span(layout.depth, layout.columns, layout.right_strides)) {}

  std::vector<TermOrder> Run() {
    ProbePairs();
    DrawSamples();
    std::vector<TermOrder> orders;
    for (int64_t element = 0; element < layout_.rows * layout_.columns; ++element) {
      TermOrder& order = orders.emplace_back(TreeOf(element));
      const auto fits = [&](TermOrder::Zero zero) {
        order.zero = zero;
        return std::ranges::all_of(
            samples_, [&](const Sample& sample) { return Reproduces(order, sample, element); });
      };
      using enum TermOrder::Zero;
      if (!fits(kNowhere) && !fits(kFusedWithTerms) && !fits(kLast)) return {};
    }
    return orders;
  }

 private:
  using Numbers = std::vector<T>;
  using ByPair =
      std::array<std::array<Numbers, tuning::kMostDepthInLine>, tuning::kMostDepthInLine>;
  struct Sample {
    Numbers left;
    Numbers right;
    Numbers result;
  };

  static int64_t Span(int64_t rows, int64_t columns, std::array<int64_t, 2> strides) {
    return ((rows - 1) * strides[0]) + ((columns - 1) * strides[1]) + 1;
  }
  int64_t InLeft(int64_t row, int term) const {
    return (row * layout_.left_strides[0]) + (term * layout_.left_strides[1]);
  }
  int64_t InRight(int term, int64_t column) const {
    return (term * layout_.right_strides[0]) + (column * layout_.right_strides[1]);
  }

  Numbers Multiply(Numbers& left, Numbers& right) const {
    Numbers result(layout_.rows * layout_.columns);
    const auto matrix = [](Numbers& numbers, std::array<int64_t, 2> strides) {
      constexpr int64_t kSize = sizeof(T);
      return MatrixProduct::Matrix{reinterpret_cast<char*>(numbers.data()), strides[0] * kSize,
                                   strides[1] * kSize};
    };
    CallMatmulLoop({layout_.dtype, layout_.rows, layout_.depth, layout_.columns,
                    matrix(left, layout_.left_strides), matrix(right, layout_.right_strides),
                    matrix(result, {layout_.columns, 1})});
    return result;
  }

  // Gives that term the same two factors in every element.
  void SetTerm(int term, T left, T right) {
    for (int64_t row = 0; row < layout_.rows; ++row) left_[InLeft(row, term)] = left;
    for (int64_t column = 0; column < layout_.columns; ++column)
      right_[InRight(term, column)] = right;
  }

  void ProbePairs() {
    constexpr T kHuge = 0x1p100;
    // The square of this number is inexact, so a fused multiply-add leaves a trace.
    constexpr T kLong = 1 + (3 * std::numeric_limits<T>::epsilon());
    for (int first = 0; first < depth_; ++first) {
      for (int second = 0; second < depth_; ++second) {
        if (first == second) continue;
        for (int term = 0; term < depth_; ++term) SetTerm(term, 1, 0);
        SetTerm(first, kLong, kLong);
        SetTerm(second, 1, -(kLong * kLong));
        rounding_errors_[first][second] = Multiply(left_, right_);
        if (first > second) continue;
        for (int term = 0; term < depth_; ++term)
          SetTerm(term, 1, term == first ? kHuge : term == second ? -kHuge : 1);
        later_terms_[first][second] = Multiply(left_, right_);
      }
    }
  }

  // The pairs that meet earliest are joined first.
  TermOrder TreeOf(int64_t element) const {
    std::vector<std::tuple<T, int, int>> pairs;
    for (int first = 0; first < depth_; ++first) {
      for (int second = first + 1; second < depth_; ++second)
        pairs.emplace_back(-later_terms_[first][second][element], first, second);
    }
    std::ranges::sort(pairs);
    std::vector<int> sums(depth_);  // The latest operand that has each term in it.
    std::iota(sums.begin(), sums.end(), 0);
    TermOrder order;
    for (auto [unused, first, second] : pairs) {
      if (sums[first] == sums[second]) continue;
      const auto is_fused = [&](int term, int other) {
        return sums[term] == term && rounding_errors_[term][other][element] != 0;
      };
      if (is_fused(first, second) || sums[second] > std::max(sums[first], depth_ - 1))
        std::swap(first, second);
      const TermOrder::Addition addition = {sums[first], sums[second], is_fused(second, first)};
      for (int& sum : sums) {
        if (sum == addition.first || sum == addition.second)
          sum = depth_ + static_cast<int>(order.additions.size());
      }
      order.additions.push_back(addition);
    }
    return order;
  }

  void DrawSamples() {
    std::mt19937_64 bits(1);  // NOLINT(*-msc*,*-random-generator-seed): the trials are to repeat.
    const auto draw = [&](auto left, auto right) {
      std::ranges::generate(left_, left);
      std::ranges::generate(right_, right);
      samples_.push_back({left_, right_, Multiply(left_, right_)});
      if (layout_.may_alias && left_.size() == right_.size())
        samples_.push_back({left_, left_, Multiply(left_, left_)});
    };
    const auto any = [&] { return static_cast<T>(static_cast<int64_t>(bits())) * T{0x1p-62}; };
    for (int trial = 0; trial < tuning::kRandomTrialsOfBlas; ++trial) draw(any, any);
    // Products that are -0 or underflow to it show where BLAS adds a +0.
    constexpr T kTiny = std::numeric_limits<T>::min();
    const auto tiny = [] { return kTiny; };
    draw(tiny, [] { return -T{0}; });
    draw(tiny, [] { return -kTiny; });
    for (int trial = 0; trial < tuning::kZeroTrialsOfBlas; ++trial)
      draw(tiny, [&] { return std::array{T{0}, -T{0}, -T{0}, -kTiny}[bits() % 4]; });
  }

  bool Reproduces(const TermOrder& order, const Sample& sample, int64_t element) const {
    const auto left = [&](int term) {
      return sample.left[InLeft(element / layout_.columns, term)];
    };
    const auto right = [&](int term) {
      return sample.right[InRight(term, element % layout_.columns)];
    };
    const T sum = order.Evaluate(
        T{0}, [&](int term) { return left(term) * right(term); },
        [&](int term, T so_far) { return std::fma(left(term), right(term), so_far); }, std::plus());
    const T wanted = sample.result[element];
    return sum == wanted && std::signbit(sum) == std::signbit(wanted);
  }

  const ProductLayout& layout_;
  int depth_;
  Numbers left_;
  Numbers right_;
  // For each pair of terms, how many terms are added after the two have met.
  ByPair later_terms_;
  // This is not zero where the first term is fused with a sum that contains the second.
  ByPair rounding_errors_;
  std::vector<Sample> samples_;
};

std::vector<TermOrder> Probe(const ProductLayout& layout) {
  const auto [least, most] = std::minmax({layout.left_strides[0], layout.left_strides[1],
                                          layout.right_strides[0], layout.right_strides[1]});
  if (!HasMatmulLoop(layout.dtype) || layout.depth < 2 || layout.depth > tuning::kMostDepthInLine ||
      least < 0 || most > tuning::kLongestStrideInTrial)
    return {};
  if (layout.dtype == DType::kFloat32) return Prober<float>(layout).Run();
  return layout.dtype == DType::kFloat64 ? Prober<double>(layout).Run() : std::vector<TermOrder>();
}

// The cache is a list that only grows, so it needs no lock that a fork could leave held.
struct Finding {
  ProductLayout layout;
  std::vector<TermOrder> orders;
  const Finding* earlier;
};
std::atomic<const Finding*> latest_finding = nullptr;

}  // namespace

TermOrder TermOrder::Sequential(int depth, bool is_fused) {
  TermOrder order = {{}, is_fused ? Zero::kFusedWithTerms : Zero::kLast};
  for (int term = 1; term < depth; ++term)
    order.additions.push_back({term == 1 ? 0 : depth + term - 2, term, is_fused});
  return order;
}

const std::vector<TermOrder>& FindProductOrder(const ProductLayout& layout) {
  static const auto* const none = new std::vector<TermOrder>;
  int count = 0;
  for (const Finding* known = latest_finding; known != nullptr; known = known->earlier, ++count) {
    if (known->layout == layout) return known->orders;
  }
  if (count >= tuning::kMostRememberedOrders) return *none;
  auto* found = new Finding{layout, Probe(layout), latest_finding};
  while (!latest_finding.compare_exchange_weak(found->earlier, found)) {
  }
  return found->orders;
}

}  // namespace stillframe::runtime
