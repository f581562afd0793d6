#include "codegen/llvm/elementwise.h"

#include <llvm/IR/InlineAsm.h>

#include <llvm/Analysis/VectorUtils.h>

#include "codegen/llvm/math/vector_math.h"

namespace stillframe::codegen {
namespace {

using ir::Op;
using llvm::CmpInst;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

Value* IntLike(const Value* like, int64_t number) {
  return llvm::ConstantInt::get(like->getType(), number, number < 0);
}

Value* FloatLike(const Value* like, double number) {
  return llvm::ConstantFP::get(like->getType(), number);
}

// Returns the value that all lanes have, or null if they are not known to be equal.
Value* Uniform(Value* value) {
  return value->getType()->isVectorTy() ? llvm::getSplatValue(value) : value;
}

CmpInst::Predicate PredicateOf(Op op, DType dtype) {
  const auto pick = [dtype](auto real, auto with_sign, auto without_sign) {
    if (IsFloat(dtype)) return real;
    return IsSigned(dtype) ? with_sign : without_sign;
  };
  switch (op) {
    case Op::kEqual:
      return pick(CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, CmpInst::ICMP_EQ);
    case Op::kNotEqual:
      return pick(CmpInst::FCMP_UNE, CmpInst::ICMP_NE, CmpInst::ICMP_NE);
    case Op::kLess:
      return pick(CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT);
    case Op::kLessEqual:
      return pick(CmpInst::FCMP_OLE, CmpInst::ICMP_SLE, CmpInst::ICMP_ULE);
    case Op::kGreater:
      return pick(CmpInst::FCMP_OGT, CmpInst::ICMP_SGT, CmpInst::ICMP_UGT);
    default:
      return pick(CmpInst::FCMP_OGE, CmpInst::ICMP_SGE, CmpInst::ICMP_UGE);
  }
}

Value* Predicate(Emitter& emit, Op op, DType dtype, Value* a, Value* b) {
  // An empty `asm` hides one operand. Otherwise LLVM would turn a comparison and a select into
  // Hexagon's maximum instruction, which ignores NaNs.
  if (emit.unit().is_npu && IsFloat(dtype) && Info(op).arity == 2) {
    llvm::FunctionType* same = llvm::FunctionType::get(a->getType(), a->getType(), false);
    llvm::CallInst* hidden = emit.CreateCall(llvm::InlineAsm::get(same, "", "=r,0", false), a);
    hidden->setDoesNotAccessMemory();
    a = hidden;
  }
  if (Info(op).arity == 2) return emit.CreateCmp(PredicateOf(op, dtype), a, b);
  if (!IsFloat(dtype)) {
    return emit.Splat(emit.getInt1(op == Op::kIsFinite), Emitter::LanesOf(a));
  }
  if (op == Op::kSignbit) return emit.CreateIsNeg(emit.BitsOf(a));
  if (op == Op::kIsNan) return emit.CreateFCmpUNO(a, a);
  Value* magnitude = emit.CreateUnaryIntrinsic(Intrinsic::fabs, a);
  Value* infinity = llvm::ConstantFP::getInfinity(a->getType());
  return emit.CreateFCmp(op == Op::kIsInf ? CmpInst::FCMP_OEQ : CmpInst::FCMP_ONE, magnitude,
                         infinity);
}

void NoteError(Emitter& emit, Value* lanes, uint32_t error) {
  if (emit.software_errors == nullptr) return;
  Value* found = emit.CreateSelect(emit.CreateIsNotNull(emit.LaneBits(lanes)), emit.getInt32(error),
                                   emit.getInt32(0));
  Value* so_far = emit.CreateLoad(emit.getInt32Ty(), emit.software_errors);
  emit.CreateStore(emit.CreateOr(so_far, found), emit.software_errors);
}

// Converts as x86 does: a value that is out of range is invalid, and gives the smallest integer.
Value* ToSigned(Emitter& emit, Value* real, llvm::Type* type) {
  Value* converted = emit.CreateFreeze(emit.CreateFPToSI(real, type));
  if (!emit.unit().is_npu) return converted;
  const unsigned bits = type->getScalarSizeInBits();
  const double limit = std::ldexp(1, static_cast<int>(bits) - 1);
  Value* fits = emit.CreateAnd(emit.CreateFCmpOLT(real, FloatLike(real, limit)),
                               emit.CreateOr(emit.CreateFCmpOGT(real, FloatLike(real, -limit - 1)),
                                             emit.CreateFCmpOEQ(real, FloatLike(real, -limit))));
  NoteError(emit, emit.CreateNot(fits), kInvalid);
  return emit.CreateSelect(fits, converted, emit.getInt(llvm::APInt::getSignedMinValue(bits)));
}

// C leaves the result undefined if it is out of range. This gives what NumPy's loops do on x86.
Value* FloatToInteger(Emitter& emit, Value* real, DType dtype, llvm::Type* type) {
  const int bits = dtype == DType::kUInt32 ? 64 : std::max(32, 8 * SizeOf(dtype));
  llvm::Type* wide = type->getWithNewBitWidth(bits);
  if (dtype != DType::kUInt64) {
    return emit.CreateTrunc(ToSigned(emit, real, wide), type);
  }
  Value* is_high = emit.CreateFCmpOGE(real, FloatLike(real, 0x1p63));
  Value* bias = emit.CreateSelect(is_high, FloatLike(real, 0x1p63), FloatLike(real, 0));
  Value* low = ToSigned(emit, emit.CreateFSub(real, bias), wide);
  return emit.CreateXor(low, emit.CreateShl(emit.CreateZExt(is_high, wide), 63));
}

Value* Cast(Emitter& emit, Value* value, DType from, DType to) {
  if (from == to) return value;
  if (IsComplex(from)) {
    const auto part = [&](unsigned index) {
      return Cast(emit, emit.CreateExtractValue(value, index), PartOf(from), PartOf(to));
    };
    if (to == DType::kBool) return emit.CreateOr(part(0), part(1));
    return IsComplex(to) ? emit.Pair(part(0), part(1)) : part(0);
  }
  if (IsComplex(to)) {
    Value* real = Cast(emit, value, from, PartOf(to));
    return emit.Pair(real, FloatLike(real, 0));
  }
  const bool involves_half = from == DType::kFloat16 || (to == DType::kFloat16 && !IsFloat(from));
  if (involves_half && to != DType::kFloat32)
    return Cast(emit, Cast(emit, value, from, DType::kFloat32), DType::kFloat32, to);
  llvm::Type* type = value->getType()->getWithNewType(emit.TypeOf(to));
  if (to == DType::kBool) {
    return emit.CreateCmp(PredicateOf(Op::kNotEqual, from), value,
                          llvm::Constant::getNullValue(value->getType()));
  }
  if (IsFloat(from)) {
    if (!IsFloat(to)) return FloatToInteger(emit, value, to, type);
    return SizeOf(to) > SizeOf(from) ? emit.CreateFPExt(value, type)
                                     : emit.CreateFPTrunc(value, type);
  }
  if (!IsFloat(to)) return emit.CreateIntCast(value, type, IsSigned(from));
  if (from == DType::kBool) {
    return emit.CreateSelect(value, llvm::ConstantFP::get(type, 1), llvm::ConstantFP::get(type, 0));
  }
  if (SizeOf(from) < 4) {
    value = emit.CreateIntCast(value, value->getType()->getWithNewBitWidth(32), IsSigned(from));
  } else if (IsUnsigned(from)) {
    return emit.CreateUIToFP(value, type);
  }
  return emit.CreateSIToFP(value, type);
}

// The CPU cannot divide vectors of integers, so narrow ones are divided as floats. Truncation gives
// the exact quotient: one that is not whole lies at least `1 / a` of its size from the next whole
// number, and the float's rounding error is smaller than that.
Value* TruncatedQuotient(Emitter& emit, DType dtype, Value* a, Value* b, bool is_by_constant) {
  if (is_by_constant || emit.unit().is_npu || !a->getType()->isVectorTy() || SizeOf(dtype) > 4)
    return IsSigned(dtype) ? emit.CreateSDiv(a, b) : emit.CreateUDiv(a, b);
  llvm::Type* whole = a->getType()->getWithNewBitWidth(32);
  llvm::Type* real =
      a->getType()->getWithNewType(SizeOf(dtype) == 4 ? emit.getDoubleTy() : emit.getFloatTy());
  if (dtype == DType::kUInt32) {
    return emit.CreateFPToUI(
        emit.CreateFDiv(emit.CreateUIToFP(a, real), emit.CreateUIToFP(b, real)), whole);
  }
  const auto as_real = [&](Value* value) {
    return emit.CreateSIToFP(emit.CreateIntCast(value, whole, IsSigned(dtype)), real);
  };
  return emit.CreateTrunc(emit.CreateFPToSI(emit.CreateFDiv(as_real(a), as_real(b)), whole),
                          a->getType());
}

// The hardware traps on a zero divisor and on the smallest integer divided by -1, so those lanes
// divide by 1 instead.
Value* IntegerDivision(Emitter& emit, Op op, DType dtype, Value* a, Value* b) {
  Value* zero = IntLike(a, 0);
  Value* by_zero = emit.CreateICmpEQ(b, zero);
  NoteError(emit, by_zero, kDivideByZero);
  Value* unsafe = by_zero;
  if (IsSigned(dtype)) {
    Value* smallest =
        llvm::ConstantInt::get(a->getType(), llvm::APInt::getSignedMinValue(8 * SizeOf(dtype)));
    Value* wraps =
        emit.CreateLogicalAnd(emit.CreateICmpEQ(b, IntLike(b, -1)), emit.CreateICmpEQ(a, smallest));
    if (auto* constant = llvm::dyn_cast_or_null<llvm::ConstantInt>(Uniform(b));
        constant == nullptr || constant->isMinusOne()) {
      if (op == Op::kFloorDivide) NoteError(emit, wraps, kOverflow);
      unsafe = emit.CreateOr(unsafe, wraps);
    }
  }
  Value* divisor = emit.CreateSelect(unsafe, IntLike(b, 1), b);
  Value* quotient =
      TruncatedQuotient(emit, dtype, a, divisor, llvm::isa_and_present<llvm::Constant>(Uniform(b)));
  Value* remainder = emit.CreateSub(a, emit.CreateMul(quotient, divisor));
  if (IsSigned(dtype) && op != Op::kFmod) {
    Value* rounded_up = emit.CreateAnd(emit.CreateIsNotNull(remainder),
                                       emit.CreateIsNeg(emit.CreateXor(remainder, divisor)));
    quotient = emit.CreateAdd(quotient, emit.CreateSExt(rounded_up, a->getType()));
    remainder = emit.CreateAdd(remainder, emit.CreateSelect(rounded_up, divisor, zero));
  }
  return op == Op::kFloorDivide ? emit.CreateSelect(by_zero, zero, quotient) : remainder;
}

Value* IntegerPower(Emitter& emit, Value* base, Value* exponent) {
  if (const auto* constant = llvm::dyn_cast_or_null<llvm::ConstantInt>(Uniform(exponent))) {
    Value* result = IntLike(base, 1);
    for (uint64_t bits = constant->getZExtValue(); bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) result = emit.CreateMul(result, base);
      base = emit.CreateMul(base, base);
    }
    return result;
  }
  llvm::Type* type = base->getType();
  const auto variable = [&](Value* start) {
    Value* slot = emit.NewVariable(type);
    emit.CreateStore(start, slot);
    return slot;
  };
  Value* result = variable(IntLike(base, 1));
  Value* square = variable(base);
  Value* rest = variable(exponent);
  const auto load = [&](Value* slot) { return emit.CreateLoad(type, slot); };
  emit.While([&] { return emit.CreateIsNotNull(emit.LaneBits(emit.CreateIsNotNull(load(rest)))); },
             [&] {
               Value* odd = emit.CreateIsNotNull(emit.CreateAnd(load(rest), 1));
               Value* factor = emit.CreateSelect(odd, load(square), IntLike(base, 1));
               emit.CreateStore(emit.CreateMul(load(result), factor), result);
               emit.CreateStore(emit.CreateMul(load(square), load(square)), square);
               emit.CreateStore(emit.CreateLShr(load(rest), 1), rest);
             });
  return load(result);
}

// A count that is negative or too large shifts everything out.
Value* Shift(Emitter& emit, Op op, DType dtype, Value* a, Value* count) {
  Value* last_bit = IntLike(a, (8 * SizeOf(dtype)) - 1);
  Value* in_range = emit.CreateICmpULE(count, last_bit);
  count = emit.CreateSelect(in_range, count, last_bit);
  if (op == Op::kRightShift && IsSigned(dtype)) return emit.CreateAShr(a, count);
  Value* shifted = op == Op::kLeftShift ? emit.CreateShl(a, count) : emit.CreateLShr(a, count);
  return emit.CreateSelect(in_range, shifted, IntLike(a, 0));
}

// Booleans count as unsigned integers of one bit, whose sum saturates.
Value* IntegerOp(Emitter& emit, Op op, DType dtype, Value* a, Value* b) {
  const bool is_signed = IsSigned(dtype);
  switch (op) {
    case Op::kAdd:
      return dtype == DType::kBool ? emit.CreateOr(a, b) : emit.CreateAdd(a, b);
    case Op::kSubtract:
      return emit.CreateSub(a, b);
    case Op::kMultiply:
      return dtype == DType::kBool ? emit.CreateAnd(a, b) : emit.CreateMul(a, b);
    case Op::kFloorDivide:
    case Op::kRemainder:
    case Op::kFmod:
      return IntegerDivision(emit, op, dtype, a, b);
    case Op::kPower:
      return IntegerPower(emit, a, b);
    case Op::kNegative:
      return emit.CreateNeg(a);
    case Op::kAbsolute:
      return is_signed ? emit.CreateBinaryIntrinsic(Intrinsic::abs, a, emit.getFalse()) : a;
    case Op::kSign: {
      Value* nonzero = emit.CreateZExt(emit.CreateIsNotNull(a), a->getType());
      return is_signed ? emit.CreateSelect(emit.CreateIsNeg(a), IntLike(a, -1), nonzero) : nonzero;
    }
    case Op::kMinimum:
      return emit.CreateBinaryIntrinsic(is_signed ? Intrinsic::smin : Intrinsic::umin, a, b);
    case Op::kMaximum:
      return emit.CreateBinaryIntrinsic(is_signed ? Intrinsic::smax : Intrinsic::umax, a, b);
    case Op::kAnd:
      return emit.CreateAnd(a, b);
    case Op::kOr:
      return emit.CreateOr(a, b);
    case Op::kXor:
      return emit.CreateXor(a, b);
    case Op::kInvert:
      return emit.CreateNot(a);
    case Op::kLeftShift:
    case Op::kRightShift:
      return Shift(emit, op, dtype, a, b);
    case Op::kFloor:
    case Op::kCeil:
    case Op::kTrunc:
    case Op::kRint:
      return a;
    // NumPy has no integer loops for these, or `EmitElementwise` has dealt with them.
    case Op::kDivide:
    case Op::kCopysign:
    case Op::kSqrt:
    SF_CASES(SF_MATH_OPS)
    SF_CASES(SF_PREDICATE_OPS)
    SF_CASES(SF_OTHER_ELEMENTWISE_OPS)
    SF_CASES(SF_NON_ELEMENTWISE_OPS)
      break;
  }
  llvm::report_fatal_error("an operation has no form for integers");
}

// Division by a constant power of two becomes a product, which is exact since the reciprocal is.
Value* Divide(Emitter& emit, Value* a, Value* b) {
  if (const auto* constant = llvm::dyn_cast_or_null<llvm::ConstantFP>(Uniform(b))) {
    llvm::APFloat inverse = constant->getValue();
    if (constant->getValue().getExactInverse(&inverse)) {
      return emit.CreateFMul(a, llvm::ConstantFP::get(a->getType(), inverse));
    }
  }
  return emit.CreateFDiv(a, b);
}

Value* Sqrt(Emitter& emit, Value* a) {
  return emit.CallFloat(Intrinsic::sqrt, Intrinsic::experimental_constrained_sqrt, {a});
}

// When a whole array is raised to one number, NumPy tests at run time for the exponents that have
// an exact form. This does the same.
Value* FloatPower(Emitter& emit, DType dtype, Value* base, Value* exponent) {
  const auto general = [&] { return EmitMathFunction(emit, Op::kPower, dtype, {base, exponent}); };
  Value* uniform = Emitter::LanesOf(base) > 1 ? Uniform(exponent) : nullptr;
  if (uniform == nullptr || llvm::isa<llvm::Constant>(uniform)) return general();
  Value* result = emit.NewVariable(base->getType());
  Value* handled = emit.getFalse();
  const auto when = [&](double power, llvm::function_ref<Value*()> compute) {
    Value* matches = emit.CreateFCmpOEQ(uniform, FloatLike(uniform, power));
    handled = emit.CreateOr(handled, matches);
    emit.If(matches, [&] { emit.CreateStore(compute(), result); });
  };
  when(1, [&] { return base; });
  when(2, [&] { return emit.CreateFMul(base, base); });
  when(0.5, [&] { return Sqrt(emit, base); });
  when(-1, [&] { return emit.CreateFDiv(FloatLike(base, 1), base); });
  emit.If(emit.CreateNot(handled), [&] { emit.CreateStore(general(), result); });
  return emit.CreateLoad(base->getType(), result);
}

Value* MultiplyAdd(Emitter& emit, Value* a, Value* b, Value* c) {
  return emit.unit().has_fma || emit.unit().emulates_fma
             ? emit.CallFloat(Intrinsic::fma, Intrinsic::experimental_constrained_fma, {a, b, c})
             : emit.CreateFAdd(emit.CreateFMul(a, b), c);
}

// Computes the third or the fourth power. The rounding error of the square is added back, so that
// the result nearly always has the bits of `pow`. A finite difference between compiled and plain
// code would magnify an error in the last bit.
Value* SmallPower(Emitter& emit, Value* x, int exponent) {
  const int largest =
      llvm::APFloat::semanticsMaxExponent(x->getType()->getScalarType()->getFltSemantics());
  Value* may_be_finite = emit.CreateFCmpOLT(emit.CreateUnaryIntrinsic(Intrinsic::fabs, x),
                                            FloatLike(x, std::ldexp(1, (largest / exponent) + 1)));
  Value* modest = emit.CreateSelect(may_be_finite, x, FloatLike(x, 0));
  Value* modest_square = emit.CreateFMul(modest, modest);
  Value* lost = MultiplyAdd(emit, modest, modest, emit.CreateFNeg(modest_square));
  Value* slope = exponent == 3 ? modest : emit.CreateFAdd(modest_square, modest_square);
  Value* square = emit.CreateFMul(x, x);
  return MultiplyAdd(emit, square, exponent == 3 ? x : square, emit.CreateFMul(lost, slope));
}

Value* FloatOp(Emitter& emit, Op op, DType dtype, llvm::ArrayRef<Value*> operands) {
  Value* a = operands.front();
  Value* b = operands.back();
  switch (op) {
    case Op::kAdd:
      return emit.CreateFAdd(a, b);
    case Op::kSubtract:
      return emit.CreateFSub(a, b);
    case Op::kMultiply:
      return emit.CreateFMul(a, b);
    case Op::kMultiplyAdd:
      return MultiplyAdd(emit, a, operands[1], b);
    case Op::kCube:
      return SmallPower(emit, a, 3);
    case Op::kFourthPower:
      return SmallPower(emit, a, 4);
    case Op::kDivide:
      return Divide(emit, a, b);
    case Op::kPower:
      return FloatPower(emit, dtype, a, b);
    case Op::kNegative:
      return emit.CreateFNeg(a);
    case Op::kAbsolute:
      return emit.CreateUnaryIntrinsic(Intrinsic::fabs, a);
    case Op::kCopysign:
      return emit.CreateBinaryIntrinsic(Intrinsic::copysign, a, b);
    case Op::kSign: {
      Value* zero = FloatLike(a, 0);
      Value* unit = emit.CreateBinaryIntrinsic(Intrinsic::copysign, FloatLike(a, 1), a);
      return emit.CreateSelect(emit.CreateFCmpONE(a, zero), unit,
                               emit.CreateUnaryIntrinsic(Intrinsic::fabs, a));
    }
    case Op::kSqrt:
      return Sqrt(emit, a);
    case Op::kFloor:
      return emit.CallFloat(Intrinsic::floor, Intrinsic::experimental_constrained_floor, {a});
    case Op::kCeil:
      return emit.CallFloat(Intrinsic::ceil, Intrinsic::experimental_constrained_ceil, {a});
    case Op::kTrunc:
      return emit.CallFloat(Intrinsic::trunc, Intrinsic::experimental_constrained_trunc, {a});
    case Op::kRint:
      return emit.CallFloat(Intrinsic::nearbyint, Intrinsic::experimental_constrained_nearbyint,
                            {a});
    case Op::kMinimum:
    case Op::kMaximum: {
      // A NaN in either operand is the result. Of two zeros, the second is.
      Value* beats = Predicate(emit, op == Op::kMinimum ? Op::kLess : Op::kGreater, dtype, a, b);
      return emit.CreateSelect(emit.CreateOr(beats, emit.CreateFCmpUNO(a, a)), a, b);
    }
    case Op::kFloorDivide:
    case Op::kRemainder:
    case Op::kFmod:
    SF_CASES(SF_MATH_OPS)
      return EmitMathFunction(emit, op, dtype, operands);
    // These take no floats, or are emitted by `EmitElementwise` or by a kernel.
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor:
    case Op::kInvert:
    case Op::kLeftShift:
    case Op::kRightShift:
    case Op::kSelect:
    case Op::kCast:
    case Op::kComplex:
    case Op::kReal:
    case Op::kImaginary:
    case Op::kCount:
    case Op::kGather:
    case Op::kCallLoop:
    SF_CASES(SF_PREDICATE_OPS)
    SF_CASES(SF_NON_ELEMENTWISE_OPS)
      break;
  }
  llvm::report_fatal_error("an operation has no form for floats");
}

}  // namespace

Value* EmitElementwise(Emitter& emit, Op op, DType dtype, DType result,
                       llvm::ArrayRef<Value*> operands) {
  if (op == Op::kComplex) return emit.Pair(operands[0], operands[1]);
  if (op == Op::kReal || op == Op::kImaginary)
    return emit.CreateExtractValue(operands[0], op == Op::kReal ? 0 : 1);
  if (IsComplex(dtype) && op != Op::kCast) {  // This is a select, or an addition in a sum.
    const auto part = [&](unsigned index) {
      llvm::SmallVector<Value*> parts;
      for (Value* operand : operands)
        parts.push_back(operand->getType()->isStructTy() ? emit.CreateExtractValue(operand, index)
                                                         : operand);
      return EmitElementwise(emit, op, PartOf(dtype), PartOf(dtype), parts);
    };
    return emit.Pair(part(0), part(1));
  }
  if (op == Op::kSelect) return emit.CreateSelect(operands[0], operands[1], operands[2]);
  if (op == Op::kCast) return Cast(emit, operands[0], dtype, result);
  if (dtype == DType::kFloat16) {  // As in NumPy, each operation is done in float32 and rounded.
    llvm::SmallVector<Value*> wide;
    for (Value* operand : operands) wide.push_back(Cast(emit, operand, dtype, DType::kFloat32));
    const DType wide_result = result == dtype ? DType::kFloat32 : result;
    return Cast(emit, EmitElementwise(emit, op, DType::kFloat32, wide_result, wide), wide_result,
                result);
  }
  if (Info(op).op_class == ir::OpClass::kPredicate) {
    return Predicate(emit, op, dtype, operands.front(), operands.back());
  }
  if (IsFloat(dtype)) return FloatOp(emit, op, dtype, operands);
  return IntegerOp(emit, op, dtype, operands.front(), operands.back());
}

}  // namespace stillframe::codegen
