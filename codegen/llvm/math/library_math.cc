#include "codegen/llvm/math/library_math.h"

#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "runtime/math/functions.h"

namespace stillframe::codegen {
namespace {

using llvm::Value;

bool HasVectorForm(std::string_view function) {
#define SF_NAME(name, ulp) std::string_view(#name),
  constexpr std::array kNames = {SF_SLEEF_FUNCTIONS(SF_NAME)};
#undef SF_NAME
  return std::ranges::count(kNames, function) != 0;
}

// Returns the first `lanes` lanes of `value`, repeating them if it has fewer.
Value* Resize(Emitter& emit, Value* value, int lanes) {
  const int present = Emitter::LanesOf(value);
  if (present == lanes) return value;
  if (present == 1) return emit.Splat(value, lanes);
  if (lanes == 1) return emit.CreateExtractElement(value, uint64_t{0});
  llvm::SmallVector<int> order;
  for (int lane = 0; lane < lanes; ++lane) order.push_back(lane % present);
  return emit.CreateShuffleVector(value, order);
}

// SLEEF raises spurious flags, so where the flags must be exact they are restored after the call.
Value* CallSleef(Emitter& emit, std::string_view function, DType dtype,
                 llvm::ArrayRef<Value*> operands) {
  llvm::SmallVector<Value*> wide;
  for (Value* operand : operands) {
    wide.push_back(Resize(emit, operand, emit.unit().bits / 8 / SizeOf(dtype)));
  }
  const auto call = [&] {
    const std::string name = absl::StrCat(MathImportName(function, dtype), ".", emit.unit().bits);
    return Resize(emit, emit.CallImport(name, wide[0]->getType(), wide),
                  Emitter::LanesOf(operands[0]));
  };
  if (!emit.getIsFPConstrained()) return call();
  const auto read_flags = [&](Value* slot) {
    emit.CreateIntrinsic(llvm::Intrinsic::x86_sse_stmxcsr, {slot});
    return emit.CreateAnd(emit.CreateLoad(emit.getInt32Ty(), slot), kAllFpErrors);
  };
  Value* saved = emit.NewVariable(emit.getInt32Ty());
  Value* before = read_flags(saved);
  Value* results = call();
  Value* after = read_flags(emit.NewVariable(emit.getInt32Ty()));
  emit.If(
      emit.CreateICmpNE(before, after),
      [&] { emit.CreateIntrinsic(llvm::Intrinsic::x86_sse_ldmxcsr, {saved}); }, /*rarely=*/true);
  return results;
}

}  // namespace

std::string MathImportName(std::string_view function, DType dtype) {
  return absl::StrCat("sf.", std::string(function), ".", std::string(Info(dtype).name));
}

Value* PatchLanes(Emitter& emit, ir::Op op, DType dtype, llvm::ArrayRef<Value*> operands,
                  Value* results, Value* mask) {
  const auto spill = [&](Value* value) {
    Value* slot = emit.NewVariable(value->getType());
    emit.CreateStore(value, slot);
    return slot;
  };
  Value* lanes = emit.LaneBits(mask);
  Value* patched = spill(results);
  emit.If(
      emit.CreateIsNotNull(lanes),
      [&] {
        llvm::Type* type = emit.TypeOf(dtype);
        const llvm::SmallVector<llvm::Type*> parameters(operands.size(), type);
        Value* function =
            emit.Import(MathImportName(Info(op).library, dtype), type, parameters).getCallee();
        Value* second = operands.size() == 2 ? spill(operands[1])
                                             : llvm::Constant::getNullValue(emit.getPtrTy());
        // This is a separate slot, so that the usual path can keep its results in a register.
        Value* in_memory = spill(results);
        emit.CallImport(MathImportName("patch_lanes", dtype), emit.getVoidTy(),
                        {function, spill(operands[0]), second, in_memory, lanes});
        emit.CreateStore(emit.CreateLoad(results->getType(), in_memory), patched);
      },
      /*rarely=*/true);
  return emit.CreateLoad(results->getType(), patched);
}

Value* CallLibrary(Emitter& emit, ir::Op op, DType dtype, llvm::ArrayRef<Value*> operands) {
  const std::string_view function = Info(op).library;
  const int lanes = Emitter::LanesOf(operands[0]);
  if (!HasVectorForm(function)) {
    if (lanes == 1) {
      return emit.CallImport(MathImportName(function, dtype), emit.TypeOf(dtype), operands);
    }
    return PatchLanes(emit, op, dtype, operands, operands[0], emit.Splat(emit.getTrue(), lanes));
  }
  Value* results = CallSleef(emit, function, dtype, operands);
  // A result that is not finite is computed again. Either an error has to be raised, or SLEEF has
  // given up early on a large argument.
  Value* magnitude = emit.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, results);
  Value* doubtful = emit.CreateAnd(
      emit.CreateFCmpUEQ(magnitude, llvm::ConstantFP::getInfinity(results->getType())),
      emit.CreateFCmpORD(operands.front(), operands.back()));
  return PatchLanes(emit, op, dtype, operands, results, doubtful);
}

}  // namespace stillframe::codegen
