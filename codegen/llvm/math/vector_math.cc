#include "codegen/llvm/math/vector_math.h"

#include "codegen/llvm/math/inline_math.h"
#include "codegen/llvm/math/library_math.h"

namespace stillframe::codegen {
namespace {

using ir::Op;
using llvm::Value;

// Returns null if the operation has no in-line form.
Value* EmitInline(InlineMath& math, Op op, Value* x, Value* y) {
  switch (op) {
      // clang-format off
    case Op::kExp:         return math.Exp(x);
    case Op::kExp2:        return math.Exp2(x);
    case Op::kExpm1:       return math.Expm1(x);
    case Op::kSinh:        return math.Sinh(x);
    case Op::kCosh:        return math.Cosh(x);
    case Op::kTanh:        return math.Tanh(x);
    case Op::kLog:         return math.Log(x);
    case Op::kLog2:        return math.Log2(x);
    case Op::kLog10:       return math.Log10(x);
    case Op::kLog1p:       return math.Log1p(x);
    case Op::kArcsinh:     return math.Arcsinh(x);
    case Op::kArccosh:     return math.Arccosh(x);
    case Op::kArctanh:     return math.Arctanh(x);
    case Op::kCbrt:        return math.Cbrt(x);
    case Op::kPower:       return math.Power(x, y);
    case Op::kHypot:       return math.Hypot(x, y);
    case Op::kSin:         return math.Sin(x);
    case Op::kCos:         return math.Cos(x);
    case Op::kTan:         return math.Tan(x);
    case Op::kArcsin:      return math.Arcsin(x);
    case Op::kArccos:      return math.Arccos(x);
    case Op::kArctan:      return math.Arctan(x);
    case Op::kArctan2:     return math.Arctan2(x, y);
    case Op::kFmod:        return math.Fmod(x, y);
    case Op::kRemainder:   return math.Remainder(x, y);
    case Op::kFloorDivide: return math.FloorDivide(x, y);
    default:               return nullptr;
      // clang-format on
  }
}

}  // namespace

Value* EmitMathFunction(Emitter& emit, Op op, DType dtype, llvm::ArrayRef<Value*> operands) {
  InlineMath math(emit, dtype, operands[0]->getType());
  // The range reductions are exact only with a fused multiply-add.
  Value* result =
      emit.unit().has_fma ? EmitInline(math, op, operands.front(), operands.back()) : nullptr;
  if (result == nullptr) return CallLibrary(emit, op, dtype, operands);
  if (math.set_aside() == nullptr) return result;
  return PatchLanes(emit, op, dtype, operands, result, math.set_aside());
}

}  // namespace stillframe::codegen
