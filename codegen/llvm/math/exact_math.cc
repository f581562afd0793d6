#include "codegen/llvm/math/exact_math.h"

#include "codegen/llvm/math/library_math.h"
#include "codegen/llvm/math/rounded_math.h"

namespace stillframe::codegen {
namespace {

using ir::Op;
using llvm::Value;

// Uses the correctly rounded form, and calls the C library for the lanes that it leaves in doubt.
Value* RoundOrCall(Emitter& emit, Op op, llvm::ArrayRef<Value*> operands,
                   std::optional<double> exponent) {
  const Rounded rounded = EmitRounded(emit, op, operands[0], exponent);
  if (Emitter::LanesOf(operands[0]) > 1)
    return PatchLanes(emit, op, DType::kFloat64, operands, rounded.value, rounded.is_doubtful);
  llvm::AllocaInst* result = emit.Variable(rounded.value);
  const std::string name = MathImportName(Info(op).library, DType::kFloat64);
  emit.If(
      rounded.is_doubtful,
      [&] { emit.CreateStore(emit.CallPureImport(name, emit.getDoubleTy(), operands), result); },
      /*rarely=*/true);
  return emit.Read(result);
}

}  // namespace

Value* EmitHostMath(Emitter& emit, const ir::Node& node, llvm::ArrayRef<Value*> operands) {
  const DType dtype = node.result()->dtype();
  const int lanes = Emitter::LanesOf(operands[0]);
  std::optional<double> exponent;
  if (node.op == Op::kPower && node.operands[1]->is_constant())
    exponent = node.operands[1]->AsDouble();
  if ((lanes > 1 || exponent.has_value()) && HasRoundedForm(emit.unit(), node.op, dtype, exponent))
    return RoundOrCall(emit, node.op, operands, exponent);
  Value* slot = emit.getInt64(ir::HostLoopSlot(node.op, dtype));
  if (lanes == 1) {
    return emit.CallPureImport(MathImportName("host_function", dtype), emit.TypeOf(dtype),
                               {slot, operands.front(), operands.back()});
  }
  // The vectors have gaps between them, since NumPy's loops may treat adjacent arrays as
  // overlapping.
  llvm::Type* type = operands[0]->getType();
  Value* vectors = emit.NewVariable(llvm::ArrayType::get(type, 5));
  const auto vector = [&](int index) {
    return emit.CreateConstGEP1_64(type, vectors, 2ULL * index);
  };
  for (int index = 0; index < std::ssize(operands); ++index)
    emit.CreateStore(operands[index], vector(index));
  emit.CallImport(MathImportName("host_vector", dtype), emit.getVoidTy(),
                  {slot, vector(0), vector(1), vector(2), emit.getInt64(lanes)});
  return emit.CreateLoad(type, vector(2));
}

Value* EmitSimplePower(Emitter& emit, const ir::Node& node, llvm::ArrayRef<Value*> operands) {
  if (emit.unit().has_fma)
    return RoundOrCall(emit, Op::kPower, operands, node.operands[1]->AsDouble());
  const int lanes = Emitter::LanesOf(operands[0]);
  if (lanes == 1)
    return emit.CallPureImport(MathImportName("pow", DType::kFloat64), emit.getDoubleTy(),
                               operands);
  return PatchLanes(emit, Op::kPower, DType::kFloat64, operands, operands[0],
                    emit.Splat(emit.getTrue(), lanes));
}

}  // namespace stillframe::codegen
