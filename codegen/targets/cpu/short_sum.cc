#include "codegen/targets/cpu/short_sum.h"

#include "codegen/ir/kernel.h"
#include "codegen/llvm/elementwise.h"

namespace stillframe::codegen::cpu {
namespace {

using llvm::Value;

constexpr int kPartialSums = 8;

}  // namespace

ShortSum::ShortSum(Emitter& emit, DType dtype, int64_t capacity, Value* length, int64_t most_terms)
    : emit_(emit),
      dtype_(dtype),
      length_(length),
      applies_(emit.CreateICmpSLE(length, emit.getInt64(most_terms))),
      terms_(emit.NewVariable(llvm::ArrayType::get(emit.TypeOf(dtype), capacity))) {
  terms_->setAlignment(llvm::Align(64));
}

Value* ShortSum::Term(Value* index) { return emit_.CreateGEP(emit_.TypeOf(dtype_), terms_, index); }

Value* ShortSum::Add(Value* a, Value* b) {
  return EmitElementwise(emit_, ir::Op::kAdd, dtype_, dtype_, {a, b});
}

void ShortSum::Keep(Value* first, Value* terms) {
  emit_.CreateAlignedStore(emit_.ToMemory(terms), Term(first), llvm::Align(1));
}

Value* ShortSum::AddInPairs(Value* sums, int lanes) {
  for (int distance = 1; distance < lanes; distance *= 2) {
    llvm::SmallVector<int> partners;
    for (int lane = 0; lane < lanes; ++lane) partners.push_back(lane ^ distance);
    sums = Add(sums, emit_.CreateShuffleVector(sums, partners));
  }
  return emit_.CreateExtractElement(sums, uint64_t{0});
}

Value* ShortSum::TotalInLanes() {
  const int lanes = runtime::kEinsumBytes / SizeOf(dtype_);
  const int64_t group = int64_t{lanes} * runtime::kEinsumUnrolling;
  Value* zeros = emit_.Splat(emit_.ConstantOf(dtype_, 0), lanes);
  llvm::AllocaInst* sums = emit_.Variable(zeros);
  const auto add = [&](Value* index) {
    Value* terms = emit_.CreateAlignedLoad(zeros->getType(), Term(index), llvm::Align(1));
    Value* places = emit_.CreateStepVector(llvm::FixedVectorType::get(emit_.getInt64Ty(), lanes));
    Value* are_terms =
        emit_.CreateICmpSLT(places, emit_.Splat(emit_.CreateSub(length_, index), lanes));
    emit_.CreateStore(Add(emit_.Read(sums), emit_.CreateSelect(are_terms, terms, zeros)), sums);
  };
  Value* whole = emit_.CreateAnd(length_, -group);
  emit_.For(emit_.getInt64(0), whole, group, [&](Value* first) {
    for (int64_t offset = group - lanes; offset >= 0; offset -= lanes)
      add(emit_.CreateAdd(first, emit_.getInt64(offset)));
  });
  emit_.For(whole, length_, lanes, add);
  return AddInPairs(emit_.Read(sums), lanes);
}

// NumPy keeps eight partial sums, adds those in pairs, and then adds the last terms one by one.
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
    emit_.CreateStore(AddInPairs(emit_.Read(partial), kPartialSums), total);
  });
  add_terms(total, whole, length_, 1);
  return emit_.Read(total);
}

}  // namespace stillframe::codegen::cpu
