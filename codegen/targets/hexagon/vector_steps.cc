#include "codegen/targets/hexagon/vector_steps.h"

#include <bit>

namespace stillframe::codegen::hexagon {
namespace {

using ir::Interval;
using ir::Op;
using llvm::Value;
using Kind = ir::Kernel::Step::Kind;

bool IsComparison(const ir::Kernel::Step& step) {
  return step.kind == Kind::kApply && Info(step.op).op_class == ir::OpClass::kPredicate &&
         Info(step.op).arity == 2;
}

}  // namespace

VectorSteps::VectorSteps(VectorLoop& loop, Place row, Value* first, Value* count)
    : loop_(loop),
      emit_(loop.emit),
      facts_(loop.facts),
      hvx_(loop.hvx),
      row_(std::move(row)),
      place_(emit_.Moved(row_, facts_.loop(), first)),
      count_(count) {}

void VectorSteps::StoreResult() {
  const int result = emit_.kernel().result;
  loop_.memory.Store(Get(result, SizeOf(facts_[result].dtype)), place_.addresses[0], count_);
}

Container VectorSteps::ContainerOf(const Interval& range, int least) const {
  const Container smallest = Container::Holding(range);
  return {AtLeast(smallest.bytes, least), smallest.is_signed};
}

Lanes VectorSteps::Get(int step, int bytes) {
  bytes = AtLeast(bytes);
  if (const auto found = known_.find({step, bytes}); found != known_.end()) return found->second;
  const DType dtype = facts_[step].dtype;
  const Container natural = ContainerOf(facts_.Range(step));
  Lanes value;
  if (facts_.IsUniform(step)) {
    value = hvx_.Splat(emit_.Scalar(step, row_), {bytes, IsSigned(dtype)});
  } else if (bytes > natural.bytes) {
    value = hvx_.Resize(Get(step, bytes / 2), bytes, natural.is_signed);
  } else {
    value = Compute(step, bytes);
    // In lanes that are wider than the dtype, the result has not wrapped as NumPy's would have. Two
    // shifts make it do so.
    if (bytes > SizeOf(dtype) && facts_.MayWrap(step) && IsInteger(dtype) &&
        facts_[step].kind != Kind::kElement) {
      const Lanes unused = hvx_.Constant(ir::Int128{8} * (bytes - SizeOf(dtype)), bytes);
      value = hvx_.Apply(Op::kRightShift, IsSigned(dtype),
                         hvx_.Apply(Op::kLeftShift, false, value, unused), unused);
    }
  }
  return known_[{step, bytes}] = value;
}

Lanes VectorSteps::Compute(int step, int bytes) {
  const ir::Kernel::Step& own = facts_[step];
  if (own.kind == Kind::kReduced) return hvx_.Resize(reduced_, bytes, IsSigned(own.dtype));
  if (own.kind == Kind::kElement) return Read(step, bytes);
  if (IsComparison(own)) {
    const Mask mask = Compare(step);
    return hvx_.Resize(
        hvx_.Select(mask, hvx_.Constant(1, mask.bytes), hvx_.Constant(0, mask.bytes)), bytes,
        false);
  }
  if (std::optional<Lanes> widened = Widening(step, bytes)) return *widened;
  if (std::optional<Lanes> paired = AverageOrDistance(step))
    return hvx_.Resize(*paired, bytes, facts_.Range(step).low < 0);
  return Apply(step, bytes);
}

Lanes VectorSteps::Read(int step, int bytes) {
  const ir::Kernel::Step& own = facts_[step];
  Value* address = place_.addresses[own.immediate];
  if (!address->getType()->isPointerTy()) {
    const Lanes stride = hvx_.Splat(emit_.Stride(own.immediate, facts_.loop()), {bytes, true});
    return hvx_.Apply(Op::kAdd, false, hvx_.Splat(address, {bytes, true}),
                      Multiply(hvx_.LaneNumbers(bytes), stride));
  }
  if (bytes < SizeOf(own.dtype)) return hvx_.Resize(Get(step, SizeOf(own.dtype)), bytes, false);
  Lanes value;
  if (own.operands.empty()) {
    value = loop_.memory.Load(own.immediate, address, count_);
  } else if (facts_.IsUniform(own.operands[0])) {
    Value* offset = emit_.CreateTrunc(emit_.Scalar(own.operands[0], row_), emit_.getInt32Ty());
    value = loop_.memory.Load(own.immediate, emit_.CreatePtrAdd(address, offset), count_);
  } else {
    value = loop_.memory.LookUp(step, Get(facts_.TableIndex(step), 1));
  }
  return own.dtype == DType::kBool ? hvx_.Apply(Op::kMinimum, false, value, hvx_.Constant(1, bytes))
                                   : value;
}

Lanes VectorSteps::Multiply(const Lanes& a, const Lanes& b) {
  const int bytes = AtLeast(a.bytes, 2);
  return hvx_.Resize(
      hvx_.Apply(Op::kMultiply, false, hvx_.Resize(a, bytes, false), hvx_.Resize(b, bytes, false)),
      a.bytes, false);
}

Lanes VectorSteps::Added(const Lanes& sum, int step) {
  const bool is_exact = !facts_.MayWrap(facts_.Uncast(step));
  if (std::optional<Lanes> fused = Widening(is_exact ? facts_.Uncast(step) : step, sum.bytes, &sum))
    return *fused;
  return hvx_.Apply(Op::kAdd, false, sum, Get(step, sum.bytes));
}

Lanes VectorSteps::Apply(int step, int bytes) {
  const ir::Kernel::Step& own = facts_[step];
  const int first = own.operands.front();
  const int last = own.operands.back();
  const bool is_bool = own.dtype == DType::kBool;
  const auto low_bytes = [&](Op op) {
    return hvx_.Apply(op, false, Get(first, bytes), Get(last, bytes));
  };
  const auto choice = [&](const Mask& mask, int if_true, const Lanes& otherwise) {
    return hvx_.Select(mask, hvx_.Constant(if_true, otherwise.bytes), otherwise);
  };
  const Container exact = ContainerOf(facts_.Range(first));
  switch (own.op) {
    case Op::kAdd: {
      if (is_bool) return low_bytes(Op::kOr);
      const bool is_swapped = facts_[facts_.Uncast(first)].op == Op::kMultiply &&
                              facts_[facts_.Uncast(last)].op != Op::kMultiply;
      return Added(Get(is_swapped ? last : first, bytes), is_swapped ? first : last);
    }
    case Op::kMultiply:
      return is_bool ? low_bytes(Op::kAnd) : Multiply(Get(first, bytes), Get(last, bytes));
    case Op::kInvert:
      return is_bool ? hvx_.Apply(Op::kXor, false, Get(first, bytes), hvx_.Constant(1, bytes))
                     : low_bytes(own.op);
    case Op::kSubtract:
    case Op::kNegative:
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor:
      return low_bytes(own.op);
    case Op::kSelect:
      return hvx_.Select(MaskOf(first, bytes), Get(own.operands[1], bytes), Get(last, bytes));
    case Op::kPower: {
      Lanes power = hvx_.Constant(1, bytes);
      Lanes square = Get(first, bytes);
      for (auto bits = static_cast<uint64_t>(*facts_.Constant(last)); bits != 0; bits >>= 1) {
        if ((bits & 1) != 0) power = Multiply(power, square);
        square = Multiply(square, square);
      }
      return power;
    }
    case Op::kLeftShift:
    case Op::kRightShift:
      return Shift(own.op, first, last, bytes);
    case Op::kFloorDivide:
    case Op::kRemainder:
    case Op::kFmod:
      return Divide(step, bytes);
    case Op::kMinimum:
    case Op::kMaximum:
      return hvx_.Resize(Extremum(step, ContainerOf(facts_.Range(step))), bytes, false);
    case Op::kAbsolute: {
      const Lanes value = Get(first, exact.bytes);
      return hvx_.Resize(hvx_.Apply(own.op, exact.is_signed, value, value), bytes, false);
    }
    case Op::kIsNan:
    case Op::kIsInf:
    case Op::kIsFinite:
    case Op::kSignbit:
      return hvx_.Constant(own.op == Op::kIsFinite ? 1 : 0, bytes);
    default:
      break;
  }
  // What is left is a sign, a cast, or rounding.
  if (own.op != Op::kSign && !is_bool) return Get(first, bytes);
  const Lanes value = Get(first, exact.bytes);
  const Lanes zero = hvx_.Constant(0, exact.bytes);
  Lanes sign = choice(hvx_.Compare(Op::kNotEqual, false, value, zero), 1, zero);
  if (!is_bool && exact.is_signed)
    sign = choice(hvx_.Compare(Op::kLess, true, value, zero), -1, sign);
  return hvx_.Resize(sign, bytes, true);
}

Lanes VectorSteps::Shift(Op op, int step, int count, int bytes) {
  Container container = op == Op::kRightShift ? ContainerOf(facts_.Range(step), 2)
                                              : Container{AtLeast(bytes, 2), false};
  Lanes counts;
  if (facts_.IsUniform(count)) {
    // The minimum is unsigned, so a negative count is treated as too large.
    Value* scalar = emit_.Scalar(count, row_);
    counts = hvx_.Splat(emit_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, scalar,
                                                    llvm::ConstantInt::get(scalar->getType(), 64)),
                        {container.bytes, false});
  } else {
    container.bytes = ContainerOf(facts_.Range(count), container.bytes).bytes;
    counts = Get(count, container.bytes);
  }
  return hvx_.Resize(hvx_.Apply(op, container.is_signed, Get(step, container.bytes), counts), bytes,
                     container.is_signed);
}

Lanes VectorSteps::Divide(int step, int bytes) {
  const ir::Kernel::Step& own = facts_[step];
  const ir::Int128 divisor = *facts_.Constant(own.operands[1]);
  const bool is_shift =
      own.op != Op::kFmod && divisor > 0 && std::has_single_bit(static_cast<uint64_t>(divisor));
  if (is_shift && own.op == Op::kRemainder)
    return hvx_.Apply(Op::kAnd, false, Get(own.operands[0], bytes),
                      hvx_.Constant(divisor - 1, bytes));
  const Container container = ContainerOf(facts_.ContainerOfDivision(step).range());
  const Lanes right = hvx_.Constant(
      is_shift ? std::countr_zero(static_cast<uint64_t>(divisor)) : divisor, container.bytes);
  return hvx_.Resize(hvx_.Apply(is_shift ? Op::kRightShift : own.op, container.is_signed,
                                Get(own.operands[0], container.bytes), right),
                     bytes, container.is_signed);
}

Lanes VectorSteps::Clamped(int uniform, const Interval& bounds, int bytes) {
  const DType dtype = facts_[uniform].dtype;
  const Interval& range = facts_.Range(uniform);
  Value* scalar = emit_.Scalar(uniform, row_);
  const auto limit = [&](Op op, ir::Int128 bound) {
    scalar = emit_.Apply(op, dtype, dtype,
                         {scalar, emit_.ConstantOf(dtype, static_cast<int64_t>(bound))});
  };
  if (range.low < bounds.low) limit(Op::kMaximum, bounds.low);
  if (range.high > bounds.high) limit(Op::kMinimum, bounds.high);
  return hvx_.Splat(scalar, {bytes, IsSigned(dtype)});
}

// A scalar far outside the range of the other operand is clamped to just outside it. That gives the
// same result, and allows narrower lanes.
Mask VectorSteps::Compare(int step) {
  const ir::Kernel::Step& own = facts_[step];
  std::array ranges = {facts_.Range(own.operands[0]), facts_.Range(own.operands[1])};
  for (const int side : {0, 1}) {
    const Interval& other = ranges[1 - side];
    const auto near = [&](ir::Int128 bound) {
      return std::clamp(bound, other.low - 1, other.high + 1);
    };
    if (facts_.IsUniform(own.operands[side]))
      ranges[side] = {near(ranges[side].low), near(ranges[side].high)};
  }
  const Container container = ContainerOf(Hull(ranges[0], ranges[1]));
  const auto get = [&](int side) {
    const int operand = own.operands[side];
    return facts_.IsUniform(operand) ? Clamped(operand, ranges[side], container.bytes)
                                     : Get(operand, container.bytes);
  };
  const Lanes left = get(0);
  return hvx_.Compare(own.op, container.is_signed, left, get(1));
}

Mask VectorSteps::MaskOf(int step, int bytes) {
  bytes = std::min(bytes, 4);
  if (IsComparison(facts_[step]) && !facts_.IsUniform(step)) {
    if (Mask mask = Compare(step); mask.bytes == bytes) return mask;
  }
  return hvx_.Compare(Op::kNotEqual, false, Get(step, bytes), hvx_.Constant(0, bytes));
}

}  // namespace stillframe::codegen::hexagon
