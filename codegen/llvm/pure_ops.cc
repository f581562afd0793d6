#include "codegen/llvm/pure_ops.h"

#include "codegen/llvm/elementwise.h"
#include "codegen/llvm/math/exact_math.h"
#include "codegen/llvm/math/library_math.h"
#include "runtime/math/scalar_math.h"
#include "runtime/memory/buffers.h"

namespace stillframe::codegen {
namespace {

using ir::Op;
using llvm::Value;
using runtime::Pole;
namespace Intrinsic = llvm::Intrinsic;

// Says for which operands an infinite result is a division by zero, and not an overflow.
Pole PoleOf(Op op) {
  if ((Info(op).errors & kDivideByZero) == 0) return Pole::kNever;
  if (Info(op).arity == 1) return Pole::kAlways;
  if (op == Op::kPower) return Pole::kIfFirstIsZero;
  return op == Op::kFloorDivide ? Pole::kFloorDivision : Pole::kDivision;
}

// An overflow test on a vector of 64-bit products takes the lanes one by one. It is skipped if all
// the factors fit in 32 bits.
Value* UnlessFactorsAreSmall(Emitter& emit, llvm::ArrayRef<Value*> factors, bool is_signed,
                             llvm::function_ref<Value*()> wraps) {
  llvm::Type* type = factors[0]->getType();
  if (!type->isVectorTy() || type->getScalarSizeInBits() != 64) return wraps();
  Value* bias = llvm::ConstantInt::get(type, is_signed ? uint64_t{1} << 31 : 0);
  Value* is_large = emit.CreateIsNotNull(emit.CreateLShr(
      emit.CreateOr(emit.CreateAdd(factors[0], bias), emit.CreateAdd(factors[1], bias)), 32));
  llvm::AllocaInst* result = emit.Variable(llvm::Constant::getNullValue(is_large->getType()));
  emit.If(
      emit.CreateIsNotNull(emit.LaneBits(is_large)), [&] { emit.CreateStore(wraps(), result); },
      /*rarely=*/true);
  return emit.Read(result);
}

}  // namespace

bool IsCall(const ir::Node& node) {
  return (node.op == Op::kCallMath && !node.IsSimplePower()) || node.op == Op::kPowerWraps;
}

Value* EmitPure(Emitter& emit, const ir::Node& node, llvm::ArrayRef<Value*> operands) {
  if (node.UsesHostLoop()) return EmitHostMath(emit, node, operands);
  if (node.IsSimplePower()) return EmitSimplePower(emit, node, operands);
  const DType dtype = node.result()->dtype();
  const auto wraps = [&](Intrinsic::ID with_sign, Intrinsic::ID without) {
    const Intrinsic::ID id = IsSigned(node.operands[0]->dtype()) ? with_sign : without;
    return emit.CreateExtractValue(emit.CreateBinaryIntrinsic(id, operands[0], operands[1]), 1);
  };
  switch (node.op) {
    case Op::kAddWraps:
      return wraps(Intrinsic::sadd_with_overflow, Intrinsic::uadd_with_overflow);
    case Op::kSubtractWraps:
      return wraps(Intrinsic::ssub_with_overflow, Intrinsic::usub_with_overflow);
    case Op::kMultiplyWraps:
      return UnlessFactorsAreSmall(emit, operands, IsSigned(node.operands[0]->dtype()), [&] {
        return wraps(Intrinsic::smul_with_overflow, Intrinsic::umul_with_overflow);
      });
    case Op::kPowerWraps:
      return emit.CreateIsNotNull(
          emit.CallPureImport("sf.integer_power_overflows", emit.getInt64Ty(), operands));
    case Op::kCallMath:
      return emit.CallPureImport(MathImportName(node.Get<ir::MathCallAttributes>().function, dtype),
                                 emit.TypeOf(dtype), operands);
    case Op::kFloatOfBits:
      return emit.CreateBitCast(operands[0], emit.TypeOf(dtype));
    case Op::kAssume:
      return operands[0];
    case Op::kData:
      return emit.CreateLoad(
          emit.getPtrTy(),
          node.Get<ir::DataAttributes>().is_start
              ? emit.CreatePtrAdd(operands[0], emit.getInt64(offsetof(runtime::Buffer, start)))
              : operands[0]);
    case Op::kOffset:
      return emit.CreatePtrAdd(operands[0], operands[1]);
    case Op::kDistance:
      return emit.CreatePtrDiff(emit.getInt8Ty(), operands[1], operands[0]);
    SF_CASES(SF_ELEMENTWISE_OPS)
      break;
    case Op::kAllocate:
    case Op::kLaunch:
    case Op::kCallRoutine:
    case Op::kRetain:
    case Op::kRelease:
    case Op::kLoad:
    case Op::kStore:
    SF_CASES(SF_ARRAY_OPS)
    SF_CASES(SF_RUNTIME_OPS)
    SF_CASES(SF_CONTROL_OPS)
      llvm::report_fatal_error("an operation with an effect was taken for a pure one");
  }
  Value* result = EmitElementwise(emit, node.op, node.operands.back()->dtype(), dtype, operands);
  // Without this metadata, LLVM's back end would turn the select into a branch.
  if (auto* select = llvm::dyn_cast<llvm::SelectInst>(result);
      select != nullptr && node.op == Op::kSelect &&
      node.Get<ir::SelectAttributes>().is_unpredictable)
    select->setMetadata(llvm::LLVMContext::MD_unpredictable,
                        llvm::MDNode::get(emit.getContext(), {}));
  return result;
}

Value* NoteResult(Emitter& emit, Value* context, const ir::Node& report,
                  llvm::ArrayRef<Value*> operands) {
  const Pole pole = PoleOf(report.Get<ir::ReportResultAttributes>().op);
  llvm::SmallVector<Value*> arguments = {context, emit.getInt64(report.site),
                                         emit.getInt64(static_cast<int64_t>(pole))};
  for (Value* operand : operands)
    arguments.push_back(emit.CreateFPCast(operand, emit.getDoubleTy()));
  return emit.CallImport("sf.note_result", emit.getInt64Ty(), arguments);
}

llvm::Type* TypeOf(Emitter& emit, const ir::Value* value) {
  return value->type.kind == ir::TypeKind::kScalar ? emit.TypeOf(value->dtype()) : emit.getPtrTy();
}

}  // namespace stillframe::codegen
