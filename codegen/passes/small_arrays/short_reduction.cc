#include "codegen/passes/small_arrays/short_reduction.h"

#include <bit>

namespace stillframe::ir {
namespace {

using runtime::SumOrder;

AxisSet MovingAxes(const Node& reduction) {
  return reduction.Get<ReduceAttributes>().axes & ~reduction.operands[0]->type.UnitAxes();
}

// Any axis but the innermost is summed from first to last.
SumOrder OrderOf(const Node& reduction) {
  const Type& source = reduction.operands[0]->type;
  const Axes order =
      Without(ResultOrder(source.rank(), absl::MakeConstSpan(std::array{&source.layout})),
              source.UnitAxes());
  return !order.empty() && Contains(MovingAxes(reduction), order.back())
             ? reduction.Get<ReduceAttributes>().sum_order
             : SumOrder::kSequential;
}

}  // namespace

bool HasKnownOrder(const Node& reduction) {
  const Type& source = reduction.operands[0]->type;
  const auto combine = reduction.Get<ReduceAttributes>().combine;
  const AxisSet axes = MovingAxes(reduction);
  if (!IsInexact(source.dtype) || combine == Op::kMinimum || combine == Op::kMaximum || axes == 0)
    return true;
  if (!std::has_single_bit(axes)) return false;
  const Int128 terms = source.shape[std::countr_zero(axes)]->range.high;
  return terms <= runtime::kFewTerms ||
         (reduction.Get<ReduceAttributes>().sum_order != SumOrder::kAny &&
          terms <= runtime::kTermsInLeaf);
}

Value* CombineInOrder(const Node& reduction, Value* start, const Values& terms,
                      absl::FunctionRef<Value*(Value*, Value*)> combine) {
  const SumOrder order = OrderOf(reduction);
  const bool is_einsum = order == SumOrder::kInLanes;
  const bool is_pairwise = order == SumOrder::kPairwise || order == SumOrder::kBuffered;
  const size_t width =
      is_einsum ? runtime::kEinsumBytes / SizeOf(start->dtype()) : runtime::kFewTerms + 1;
  const size_t in_lanes = is_einsum ? terms.size() : is_pairwise ? terms.size() / width * width : 0;

  // A null sum is empty. Leaving out its zero changes no bit, since `start` is added in the end.
  const auto add = [&](Value* first, Value* second) {
    return first == nullptr ? second : second == nullptr ? first : combine(first, second);
  };
  Values sums(width, nullptr);
  const size_t group = width * runtime::kEinsumUnrolling;
  for (size_t index = 0; index < in_lanes; ++index) {
    const size_t first = index / group * group;
    const bool is_reversed = is_einsum && first + group <= in_lanes;
    const size_t lane = index % width;
    const size_t vector = index % group / width;
    sums[lane] =
        add(sums[lane], terms[is_reversed ? first + group - ((vector + 1) * width) + lane : index]);
  }
  for (size_t distance = 1; distance < width; distance *= 2) {
    for (size_t lane = 0; lane < width; lane += 2 * distance)
      sums[lane] = add(sums[lane], sums[lane + distance]);
  }
  Value* total = add(start, sums[0]);
  for (size_t index = in_lanes; index < terms.size(); ++index) total = combine(total, terms[index]);
  return total;
}

}  // namespace stillframe::ir
