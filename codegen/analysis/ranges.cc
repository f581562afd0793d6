#include "codegen/analysis/ranges.h"

#include <algorithm>

#include "codegen/ir/fold.h"

namespace stillframe::ir {

Interval Hull(const Interval& first, const Interval& second) {
  return {std::min(first.low, second.low), std::max(first.high, second.high)};
}

DType NarrowestHolding(const Interval& range) {
  DType dtype = range.low < 0 ? DType::kInt8 : DType::kUInt8;
  while (SizeOf(dtype) < 8 && !range.Within(Interval::Of(dtype)))
    dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
  return dtype;
}

Interval RangeOfIntegers(Op op, absl::Span<const Interval> operands, DType dtype) {
  const Interval any = Interval::Of(dtype);
  const Interval& first = operands.front();
  const Interval& last = operands.back();
  if (op == Op::kCast) return first.Within(any) ? first : any;
  if (op == Op::kSign) return {first.low < 0 ? -1 : 0, 1};
  if (op == Op::kRightShift && (last.low != last.high || last.low < 0 || last.low > 63))
    return Hull(first, {first.low < 0 ? -1 : 0, 0});
  if (op == Op::kOr || op == Op::kXor) {
    const Interval both = Interval::Of(NarrowestHolding(Hull(first, last)));
    return both.Within(any) ? both : any;
  }
  std::vector<Value> scalars;
  for (const Interval& range : operands) scalars.push_back({Type::Scalar(dtype), range});
  Values values;
  for (Value& scalar : scalars) values.push_back(&scalar);
  return RangeOf(op, values, dtype);
}

}  // namespace stillframe::ir
