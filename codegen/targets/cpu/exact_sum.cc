#include "codegen/targets/cpu/exact_sum.h"

#include "codegen/llvm/math/library_math.h"
#include "runtime/kernels/pairwise_sum.h"

namespace stillframe::codegen::cpu {
namespace {

using llvm::Value;

// The buffer needs this much slack, since the last vector of a portion may reach past its end.
constexpr int64_t kMostLanes = 64;

}  // namespace

ExactSum::ExactSum(Emitter& emit, const ir::Kernel& kernel, ErrorChecks& checks, Value* count,
                   Value* report)
    : emit_(emit),
      checks_(checks),
      dtype_(kernel.arrays[0].dtype),
      order_(kernel.sum_order),
      count_(count),
      kept_(emit, dtype_, (2 * kPortion) + kMostLanes, count, ShortSum::kMostTerms),
      is_short_(IsComplex(dtype_) ? emit.getFalse() : kept_.applies()),
      state_(emit.NewVariable(llvm::ArrayType::get(
          emit.getInt64Ty(), sizeof(runtime::PairwiseSum<double>) / sizeof(int64_t)))),
      kept_count_(emit.Variable(emit.getInt64(0))) {
  // The report may ask for only a range of the terms, which the in-line code cannot do.
  Value* has_report = emit.CreateIsNotNull(report);
  llvm::AllocaInst* range = emit.Variable(emit.getInt64(0));
  emit.If(has_report, [&] {
    Value* field =
        emit.CreatePtrAdd(report, emit.getInt64(offsetof(runtime::KernelReport, term_count)));
    emit.CreateStore(emit.LoadScalar(DType::kInt64, field), range);
  });
  Value* is_whole = emit.CreateOr(emit.CreateIsNull(emit.Read(range)),
                                  emit.CreateICmpEQ(emit.Read(range), count));
  is_short_ = emit.CreateAnd(is_short_, is_whole);
  emit.If(emit.CreateNot(is_short_), [&] {
    emit.CallImport(MathImportName("begin_sum", PartOf(dtype_)), emit.getVoidTy(),
                    {state_, count, emit.getInt64(IsComplex(dtype_) ? 2 : 1),
                     emit.getInt64(static_cast<int64_t>(kernel.sum_order)), report});
  });
}

Value* ExactSum::Add(Value* terms, Value* count) {
  Value* left = emit_.CallImport(MathImportName("add_to_sum", PartOf(dtype_)), emit_.getInt64Ty(),
                                 {state_, terms, count});
  checks_.AfterReduction();
  return left;
}

void ExactSum::Keep(Value* index, Value* terms) {
  kept_.Keep(emit_.CreateAdd(emit_.Read(kept_count_), index), terms);
}

void ExactSum::Advance(Value* count) {
  Value* kept = emit_.CreateAdd(emit_.Read(kept_count_), count);
  emit_.CreateStore(kept, kept_count_);
  emit_.If(emit_.CreateICmpSGE(kept, emit_.getInt64(kPortion)),
           [&] { emit_.CreateStore(Add(kept_.terms(), kept), kept_count_); });
}

void ExactSum::TakeAll(Value* address) { Add(address, count_); }

Value* ExactSum::Total() {
  llvm::AllocaInst* total = emit_.NewVariable(emit_.TypeOf(dtype_));
  const auto from_runtime = [&] {
    Add(kept_.terms(), emit_.Read(kept_count_));
    emit_.CreateStore(emit_.LoadScalar(dtype_, state_), total);
  };
  if (IsComplex(dtype_)) {
    from_runtime();
  } else {
    emit_.IfElse(
        is_short_,
        [&] {
          emit_.CreateStore(
              order_ == runtime::SumOrder::kInLanes ? kept_.TotalInLanes() : kept_.Total(), total);
        },
        from_runtime);
  }
  return emit_.Read(total);
}

}  // namespace stillframe::codegen::cpu
