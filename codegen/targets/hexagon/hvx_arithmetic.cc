// Emits the arithmetic of `Hvx`. Lanes of up to 32 bits go through `EmitElementwise`, one register
// at a time. Arithmetic on 64-bit lanes is built from their two words.
#include <llvm/IR/IntrinsicsHexagon.h>

#include "codegen/llvm/elementwise.h"
#include "codegen/targets/hexagon/hvx.h"

namespace stillframe::codegen::hexagon {

using ir::Op;
using llvm::Value;

Lanes Hvx::Filled(const Lanes& like, int64_t number) {
  return {like.bytes, Registers(like.registers.size(),
                                llvm::ConstantInt::getSigned(TypeOf(like.bytes), number))};
}

Lanes Hvx::Apply(Op op, bool is_signed, const Lanes& a, const Lanes& b) {
  if (a.bytes == 8) return ApplyToLong(op, is_signed, a, b);
  const DType dtype = Container{a.bytes, is_signed}.dtype();
  // No error can occur, since the schedule allows division only by constants other than 0 and -1.
  llvm::AllocaInst* errors = std::exchange(emit_.software_errors, nullptr);
  Lanes result = {a.bytes, {}};
  for (const auto [first, second] : llvm::zip(a.registers, b.registers))
    result.registers.push_back(EmitElementwise(emit_, op, dtype, dtype, {first, second}));
  emit_.software_errors = errors;
  return result;
}

Mask Hvx::Compare(Op op, bool is_signed, const Lanes& a, const Lanes& b) {
  if (a.bytes < 8) return {a.bytes, Apply(op, is_signed, a, b).registers};
  Mask mask = Compare(op, false, LowWords(a), LowWords(b));
  const Mask is_tie = Compare(Op::kEqual, false, HighWords(a), HighWords(b));
  const Op strictly = op == Op::kLessEqual      ? Op::kLess
                      : op == Op::kGreaterEqual ? Op::kGreater
                                                : op;
  const Mask high = Compare(strictly, is_signed, HighWords(a), HighWords(b));
  for (size_t i = 0; i < mask.registers.size(); ++i) {
    Value*& low = mask.registers[i];
    low = emit_.CreateAnd(low, is_tie.registers[i]);
    if (op != Op::kEqual) low = emit_.CreateOr(low, high.registers[i]);
  }
  return mask;
}

Lanes Hvx::Select(const Mask& mask, const Lanes& if_true, const Lanes& if_false) {
  Lanes chosen = if_true;
  for (size_t i = 0; i < chosen.registers.size(); ++i) {
    Value* where = mask.registers[i % mask.registers.size()];
    Value*& own = chosen.registers[i];
    Value* other = if_false.registers[i];
    if (llvm::isa<llvm::Constant>(own) || llvm::isa<llvm::Constant>(other)) {
      own = emit_.CreateSelect(where, own, other);
      continue;
    }
    // If both operands came from masks, LLVM would turn a plain select into a select between masks,
    // for which it cannot generate code.
    llvm::Type* of_bytes = llvm::FixedVectorType::get(emit_.getInt1Ty(), kVectorBytes);
    if (where->getType() != of_bytes)
      where =
          emit_.CreateIntrinsic(of_bytes, llvm::Intrinsic::hexagon_V6_pred_typecast_128B, where);
    own = As(chosen.bytes, Call("vmux", {where, own, other}));
  }
  return chosen;
}

Lanes Hvx::LongProduct(const Lanes& a, const Lanes& b) {
  Lanes low = {4, {}};
  Lanes high = low;
  for (const auto [first, second] : llvm::zip(a.registers, b.registers)) {
    Value* pair = Call("vmpyowh.64.acc", {Call("vmpyewuh.64", {first, second}), first, second});
    low.registers.push_back(Half(pair, false));
    high.registers.push_back(Half(pair, true));
  }
  return OfWords(low, high);
}

// This relies on a shift of a word by a count outside 0 to 31 shifting everything out.
Lanes Hvx::ShiftLong(Op op, bool is_signed, const Lanes& value, const Lanes& count) {
  const Lanes low = LowWords(value);
  const Lanes high = HighWords(value);
  const Lanes word = Filled(low, 32);
  const Lanes all = Filled(low, 64);
  const Lanes bits = Select(Compare(Op::kEqual, false, HighWords(count), Filled(low, 0)),
                            Apply(Op::kMinimum, false, LowWords(count), all), all);
  const Lanes rest = Apply(Op::kSubtract, false, word, bits);
  const Lanes excess = Apply(Op::kSubtract, false, bits, word);
  const Mask is_short = Compare(Op::kLess, false, bits, word);
  const bool goes_left = op == Op::kLeftShift;
  const Lanes& giver = goes_left ? low : high;
  const Lanes mixed =
      Apply(Op::kOr, false, Apply(op, false, goes_left ? high : low, bits),
            Apply(goes_left ? Op::kRightShift : Op::kLeftShift, false, giver, rest));
  const Lanes taker = Select(is_short, mixed, Apply(op, is_signed, giver, excess));
  const Lanes shifted = Apply(op, is_signed, giver, bits);
  return goes_left ? OfWords(shifted, taker) : OfWords(taker, shifted);
}

Lanes Hvx::ApplyToLong(Op op, bool is_signed, const Lanes& a, const Lanes& b) {
  const Lanes zero = Filled(a, 0);
  const auto words = [&](Op own, const Lanes& first, const Lanes& second) {
    return Apply(own, true, first, second);
  };
  switch (op) {
    case Op::kAdd:
    case Op::kSubtract: {
      const Lanes low = words(op, LowWords(a), LowWords(b));
      const Lanes high = words(op, HighWords(a), HighWords(b));
      const Mask carries =
          Compare(op == Op::kAdd ? Op::kLess : Op::kGreater, false, low, LowWords(a));
      return OfWords(low, Select(carries, words(op, high, Filled(high, 1)), high));
    }
    case Op::kMultiply: {
      const Lanes product = LongProduct(LowWords(a), LowWords(b));
      // `product` has taken the low words as signed. This multiplies what that leaves out of one
      // factor by the other's low word.
      const auto cross = [&](const Lanes& own, const Lanes& other) {
        const Lanes sign = HighWords(Resize(LowWords(own), 8, true));
        return words(op, words(Op::kSubtract, HighWords(own), sign), LowWords(other));
      };
      return OfWords(LowWords(product), words(Op::kAdd, HighWords(product),
                                              words(Op::kAdd, cross(a, b), cross(b, a))));
    }
    case Op::kNegative:
      return Apply(Op::kSubtract, true, zero, a);
    case Op::kAbsolute:
      return is_signed
                 ? Select(Compare(Op::kLess, true, a, zero), Apply(Op::kNegative, true, a, a), a)
                 : a;
    case Op::kMinimum:
    case Op::kMaximum:
      return Select(Compare(op == Op::kMinimum ? Op::kLess : Op::kGreater, is_signed, a, b), a, b);
    case Op::kLeftShift:
    case Op::kRightShift:
      return ShiftLong(op, is_signed, a, b);
    default:  // The bitwise operations.
      return OfWords(words(op, LowWords(a), LowWords(b)), words(op, HighWords(a), HighWords(b)));
  }
}

Value* Hvx::Fold(Op op, bool is_signed, Lanes value) {
  const size_t planes = value.bytes == 8 ? 2 : 1;
  while (value.registers.size() > planes) {
    std::array<Lanes, 2> halves = {Lanes{value.bytes, {}}, Lanes{value.bytes, {}}};
    for (size_t i = 0; i < value.registers.size(); ++i)
      halves[i % 2].registers.push_back(value.registers[i]);
    value = Apply(op, is_signed, halves[0], halves[1]);
  }
  for (int distance = kVectorBytes / 2; distance >= std::min(value.bytes, 4); distance /= 2) {
    Lanes turned = value;
    for (Value*& part : turned.registers)
      part = As(value.bytes, Call("vror", {part, emit_.getInt32(distance)}));
    value = Apply(op, is_signed, value, turned);
  }
  llvm::Type* type = emit_.getIntNTy(8 * value.bytes);
  const auto first_word = [&](Value* part) {
    return emit_.CreateZExtOrTrunc(Call("extractw", {part, emit_.getInt32(0)}), type);
  };
  Value* low = first_word(value.registers[0]);
  return planes == 1 ? low
                     : emit_.CreateOr(low, emit_.CreateShl(first_word(value.registers[1]), 32));
}

}  // namespace stillframe::codegen::hexagon
