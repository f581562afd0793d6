#include "codegen/ir/fold.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

namespace stillframe::ir {
namespace {

constexpr Interval kFalse = {0, 0};
constexpr Interval kTrue = {1, 1};
constexpr Interval kEither = {0, 1};

Interval Decided(bool always, bool never) {
  if (always) return kTrue;
  return never ? kFalse : kEither;
}

bool IsPoint(const Interval& range) { return range.low == range.high; }

Int128 FloorQuotient(Int128 dividend, Int128 divisor) {
  return (dividend / divisor) - (dividend % divisor < 0 ? 1 : 0);
}

// The bounds of the result in arithmetic that does not wrap around.
std::optional<Interval> Unbounded(Op op, const Interval& a, const Interval& b) {
  switch (op) {
    case Op::kAdd:
    case Op::kAddWraps:
      return Interval{a.low + b.low, a.high + b.high};
    case Op::kSubtract:
    case Op::kSubtractWraps:
      return Interval{a.low - b.high, a.high - b.low};
    case Op::kMultiply:
    case Op::kMultiplyWraps: {
      if (a.high > INT64_MAX || b.high > INT64_MAX) return std::nullopt;
      const auto [low, high] =
          std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return Interval{low, high};
    }
    case Op::kNegative:
      return Interval{-a.high, -a.low};
    case Op::kAbsolute:
      return Interval{std::max({a.low, -a.high, Int128{0}}), std::max(a.high, -a.low)};
    case Op::kMinimum:
      return Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::kMaximum:
      return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::kFloorDivide:
      if (b.low <= 0) return std::nullopt;
      return Interval{FloorQuotient(a.low, a.low < 0 ? b.low : b.high),
                      FloorQuotient(a.high, a.high < 0 ? b.high : b.low)};
    case Op::kRemainder:
      if (b.low <= 0) return std::nullopt;
      if (IsPoint(a) && IsPoint(b)) {
        const Int128 remainder = a.low - (FloorQuotient(a.low, b.low) * b.low);
        return Interval{remainder, remainder};
      }
      return Interval{0, b.high - 1};
    case Op::kRightShift:
      if (!IsPoint(b) || b.low < 0 || b.low > 63) return std::nullopt;
      return Interval{a.low >> b.low, a.high >> b.low};
    case Op::kLeftShift:
      if (!IsPoint(b) || b.low < 0 || b.low > 62) return std::nullopt;
      return Interval{a.low * (Int128{1} << b.low), a.high * (Int128{1} << b.low)};
    case Op::kAnd:
      if (IsPoint(a) && IsPoint(b)) return Interval{a.low & b.low, a.low & b.low};
      if (a.low < 0 && b.low < 0) return std::nullopt;
      return Interval{0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
    default:
      return std::nullopt;
  }
}

Interval CompareRanges(Op op, const Interval& a, const Interval& b) {
  const bool same = IsPoint(a) && IsPoint(b) && a.low == b.low;
  const bool apart = a.high < b.low || b.high < a.low;
  switch (op) {
    case Op::kEqual:
      return Decided(same, apart);
    case Op::kNotEqual:
      return Decided(apart, same);
    case Op::kLess:
      return Decided(a.high < b.low, a.low >= b.high);
    case Op::kLessEqual:
      return Decided(a.high <= b.low, a.low > b.high);
    case Op::kGreater:
      return CompareRanges(Op::kLess, b, a);
    case Op::kGreaterEqual:
      return CompareRanges(Op::kLessEqual, b, a);
    default:
      return kEither;
  }
}

// A value as `base + offset`, in wrapping arithmetic.
struct Shifted {
  Value* base;
  Int128 offset;
};

Shifted Decompose(Value* value) {
  const Node* node = value->node;
  if (node != nullptr && node->op == Op::kAdd && node->operands[1]->is_constant()) {
    return {node->operands[0], node->operands[1]->range.low};
  }
  return {value, 0};
}

Value* SimplifyBoolean(Builder& builder, Op op, Value* a, Value* b) {
  if (op == Op::kInvert) {
    if (a->is_constant()) return builder.Bool(a->Is(0));
    return a->node != nullptr && a->node->op == Op::kInvert ? a->node->operands[0] : nullptr;
  }
  if (op != Op::kAnd && op != Op::kOr) return nullptr;
  const int neutral = op == Op::kAnd ? 1 : 0;
  if (a->is_constant()) return a->Is(neutral) ? b : a;
  if (b->is_constant()) return b->Is(neutral) ? a : b;
  return a == b ? a : nullptr;
}

Value* SimplifyInteger(Builder& builder, Op op, Value* a, Value* b) {
  const DType dtype = a->dtype();
  switch (op) {
    case Op::kAdd: {
      if (a->is_constant() && !b->is_constant()) return builder.Add(b, a);
      if (b->Is(0)) return a;
      const Shifted left = Decompose(a);
      if (!b->is_constant() || left.base == a) return nullptr;
      return builder.Add(left.base, builder.Integer(dtype, left.offset + b->range.low));
    }
    case Op::kSubtract: {
      if (b->is_constant()) return builder.Add(a, builder.Integer(dtype, -b->range.low));
      const Shifted left = Decompose(a);
      const Shifted right = Decompose(b);
      return left.base == right.base ? builder.Integer(dtype, left.offset - right.offset) : nullptr;
    }
    case Op::kMultiply:
      if (a->is_constant() && !b->is_constant()) return builder.Multiply(b, a);
      return b->Is(1) ? a : nullptr;
    case Op::kFloorDivide:
      return b->Is(1) ? a : nullptr;
    case Op::kMinimum:
      if (a == b || a->range.high <= b->range.low) return a;
      return b->range.high <= a->range.low ? b : nullptr;
    case Op::kMaximum:
      if (a == b || a->range.low >= b->range.high) return a;
      return b->range.low >= a->range.high ? b : nullptr;
    case Op::kEqual:
    case Op::kLessEqual:
    case Op::kGreaterEqual:
      return a == b ? builder.Bool(true) : nullptr;
    case Op::kNotEqual:
    case Op::kLess:
    case Op::kGreater:
      return a == b ? builder.Bool(false) : nullptr;
    default:
      return nullptr;
  }
}

// Float arithmetic is left to LLVM. Only what may decide a check is folded here.
Value* FoldFloat(Builder& builder, Op op, const Value* a, const Value* b) {
  if (!a->is_constant() || !b->is_constant()) return nullptr;
  const double x = a->AsDouble();
  const double y = b->AsDouble();
  switch (op) {
    case Op::kNegative:
      return builder.Float(a->dtype(), -x);
    case Op::kEqual:
      return builder.Bool(x == y);
    case Op::kNotEqual:
      return builder.Bool(x != y);
    case Op::kLess:
      return builder.Bool(x < y);
    case Op::kLessEqual:
      return builder.Bool(x <= y);
    case Op::kIsFinite:
      return builder.Bool(std::isfinite(x));
    case Op::kIsNan:
      return builder.Bool(std::isnan(x));
    default:
      return nullptr;
  }
}

}  // namespace

Value* Simplify(Builder& builder, Op op, const Values& operands) {
  Value* a = operands.front();
  Value* b = operands.back();
  if (op == Op::kSelect) {
    if (a->is_constant()) return a->Is(1) ? operands[1] : b;
    return operands[1] == b ? b : nullptr;
  }
  if (IsComplex(a->dtype())) {
    const bool is_pair = a->node != nullptr && a->node->op == Op::kComplex;
    return is_pair ? a->node->operands[op == Op::kReal ? 0 : 1] : nullptr;
  }
  if (IsFloat(a->dtype())) return FoldFloat(builder, op, a, b);
  if (a->dtype() == DType::kBool) return SimplifyBoolean(builder, op, a, b);
  return SimplifyInteger(builder, op, a, b);
}

Value* FoldCast(Builder& builder, Value* scalar, DType dtype) {
  if (!scalar->is_constant()) return nullptr;
  if (!IsFloat(scalar->dtype())) {
    const Int128 number = scalar->range.low;
    // Converting by way of a double would round twice.
    if (dtype == DType::kFloat32) return builder.Float(dtype, static_cast<float>(number));
    if (IsFloat(dtype)) return builder.Float(dtype, static_cast<double>(number));
    return builder.Integer(dtype, number);
  }
  const double number = scalar->AsDouble();
  if (IsFloat(dtype)) return builder.Float(dtype, number);
  if (dtype == DType::kBool) return builder.Bool(number != 0);
  if (!(std::fabs(number) < 0x1p63)) return nullptr;
  return builder.Integer(dtype, static_cast<int64_t>(number));
}

Interval RangeOf(Op op, const Values& operands, DType dtype) {
  const Interval any = Interval::Of(dtype);
  const DType operand_dtype = operands.back()->dtype();
  if (IsInexact(operand_dtype) || IsInexact(dtype)) return any;
  const Interval& a = operands[op == Op::kSelect ? 1 : 0]->range;
  const Interval& b = operands.back()->range;
  if (op == Op::kSelect) return {std::min(a.low, b.low), std::max(a.high, b.high)};
  if (Info(op).op_class == OpClass::kPredicate) return CompareRanges(op, a, b);
  if (operand_dtype == DType::kBool) return any;
  const std::optional<Interval> exact = Unbounded(op, a, b);
  const bool fits = exact.has_value() && exact->Within(Interval::Of(operand_dtype));
  if (Info(op).op_class == OpClass::kPure) return fits ? kFalse : kEither;
  return fits ? *exact : any;
}

}  // namespace stillframe::ir
