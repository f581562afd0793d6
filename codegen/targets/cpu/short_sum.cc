#include "codegen/targets/cpu/short_sum.h"

#include "codegen/kernel/kernel.h"
#include "codegen/llvm/elementwise.h"

namespace stillframe::codegen::cpu {
namespace {

using llvm::Value;

constexpr int kPartialSums = 8;

}  // namespace

ShortSum::ShortSum(Emitter& emit, DType dtype, int lanes, Value* length, int64_t most_terms)
    : emit_(emit),
      dtype_(dtype),
      length_(length),
      applies_(emit.CreateICmpSLE(length, emit.getInt64(most_terms))),
      terms_(emit.NewVariable(llvm::ArrayType::get(emit.TypeOf(dtype), kMostTerms + lanes))) {}

Value* ShortSum::Term(Value* index) { return emit_.CreateGEP(emit_.TypeOf(dtype_), terms_, index); }

Value* ShortSum::Add(Value* a, Value* b) {
  return EmitElementwise(emit_, ir::Op::kAdd, dtype_, dtype_, {a, b});
}

void ShortSum::Keep(Value* first, Value* terms) {
  emit_.CreateAlignedStore(terms, Term(first), llvm::Align(1));
}

// Eight sums side by side, which are added in pairs, and then the rest one by one.
Value* ShortSum::Total() {
  Value* zero = emit_.ConstantOf(dtype_, ir::IdentityBits(ir::Op::kAdd, dtype_));
  const auto add_terms = [&](llvm::AllocaInst* sum, Value* begin, Value* end, int count) {
    emit_.For(begin, end, count, [&](Value* index) {
      Value* terms = emit_.CreateAlignedLoad(sum->getAllocatedType(), Term(index), llvm::Align(1));
      emit_.CreateStore(Add(emit_.Read(sum), terms), sum);
    });
  };
  llvm::AllocaInst* total = emit_.Variable(zero);
  Value* whole = emit_.CreateAnd(length_, -kPartialSums);
  emit_.If(emit_.CreateIsNotNull(whole), [&] {
    llvm::AllocaInst* partial = emit_.Variable(emit_.Splat(zero, kPartialSums));
    add_terms(partial, emit_.getInt64(0), whole, kPartialSums);
    Value* sums = emit_.Read(partial);
    for (int distance = 1; distance < kPartialSums; distance *= 2) {
      llvm::SmallVector<int> partners;
      for (int lane = 0; lane < kPartialSums; ++lane) partners.push_back(lane ^ distance);
      sums = Add(sums, emit_.CreateShuffleVector(sums, partners));
    }
    emit_.CreateStore(emit_.CreateExtractElement(sums, uint64_t{0}), total);
  });
  add_terms(total, whole, length_, 1);
  return emit_.Read(total);
}

}  // namespace stillframe::codegen::cpu
