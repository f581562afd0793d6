// Emits the loops of a kernel that runs in HVX vectors, for each form of `Schedule`. The bodies of
// the loops come from `VectorSteps`, and reductions from `Accumulator`.
#include "codegen/targets/hexagon/accumulator.h"
#include "codegen/targets/hexagon/kernels.h"
#include "codegen/targets/hexagon/schedule.h"
#include "runtime/device/firmware/abi.h"
#include "runtime/tuning.h"

namespace stillframe::codegen::hexagon {
namespace {

using firmware::ProductShape;
using ir::AxisBit;
using ir::Kernel;
using llvm::Value;

int UnitAlong(const Kernel& kernel, int loop) {
  int unit = 4;
  for (const Kernel::Array& array : kernel.arrays) {
    if (array.steps[loop] != 0) unit = std::min(unit, SizeOf(array.dtype));
  }
  return unit;
}

// Computes the uniform steps before the loop along the row. LLVM could not hoist them by itself,
// because of the stores in that loop.
void EvaluateUniforms(VectorLoop& loop, int step, Place& row, std::vector<bool>& seen) {
  if (seen[step] || loop.facts[step].kind == Kernel::Step::Kind::kReduced) return;
  seen[step] = true;
  if (loop.facts.IsUniform(step)) loop.emit.Scalar(step, row);
  for (const int operand : loop.facts[step].operands) EvaluateUniforms(loop, operand, row, seen);
}

// Calls `take` for the whole vectors of a row, and once more for what is left.
void ForEachVector(VectorLoop& loop, const Place& row, Accumulator* sum,
                   llvm::function_ref<void(VectorSteps&)> take) {
  NestEmitter& emit = loop.emit;
  const int lanes = loop.hvx.lanes();
  const auto whole = [&](Value* first) {
    VectorSteps steps(loop, row, first, nullptr);
    take(steps);
  };
  Value* length = emit.Extent(loop.facts.loop());
  Value* end = emit.CreateAnd(length, -lanes);
  sum != nullptr ? sum->For(end, lanes, whole)
                 : static_cast<void>(emit.For(emit.getInt32(0), end, lanes, whole));
  emit.If(emit.CreateICmpSLT(end, length), [&] {
    VectorSteps steps(loop, row, end, emit.CreateAnd(length, lanes - 1));
    take(steps);
    if (sum != nullptr) sum->FoldPartialSums();
  });
}

Lanes ReduceAcross(VectorLoop& loop, const VectorSteps& outer) {
  NestEmitter& emit = loop.emit;
  ir::Axes loops = emit.Loops(emit.kernel().reduced_loops);
  const int innermost = loops.back();
  loops.pop_back();
  Accumulator sum(loop, /*is_folded=*/false);
  emit.Nest(loops, outer.place(), [&](const Place& place) {
    sum.For(emit.Extent(innermost), 1, [&](Value* index) {
      VectorSteps steps(loop, emit.Moved(place, innermost, index), emit.getInt32(0), outer.count());
      sum.Take(steps);
    });
  });
  return sum.Total();
}

void EmitAcross(NestEmitter& emit, int along) {
  const Kernel& kernel = emit.kernel();
  VectorLoop loop(emit, {kernel, along}, UnitAlong(kernel, along));
  emit.Nest(emit.Loops(~kernel.reduced_loops & ~AxisBit(along)), emit.start(), [&](Place row) {
    std::vector<bool> seen(kernel.steps.size());
    EvaluateUniforms(loop, kernel.result, row, seen);
    ForEachVector(loop, row, nullptr, [&](VectorSteps& steps) {
      if (kernel.ReducedStep() >= 0) steps.SetReduced(ReduceAcross(loop, steps));
      steps.StoreResult();
    });
  });
}

void EmitAlong(NestEmitter& emit, int along) {
  const Kernel& kernel = emit.kernel();
  VectorLoop loop(emit, {kernel, along}, UnitAlong(kernel, along));
  emit.Nest(emit.Loops(~kernel.reduced_loops), emit.start(), [&](Place place) {
    Accumulator sum(loop, /*is_folded=*/true);
    emit.Nest(emit.Loops(kernel.reduced_loops & ~AxisBit(along)), place, [&](const Place& row) {
      ForEachVector(loop, row, &sum, [&](VectorSteps& steps) { sum.Take(steps); });
    });
    place.scalars[kernel.ReducedStep()] = sum.Folded();
    emit.StoreScalar(emit.Scalar(kernel.result, place), place.addresses[0]);
  });
}

// Emits a product of bytes. The firmware's library computes the sums of one tile (see
// firmware/library/product.cc), and the kernel's later steps are applied to them at once.
class ProductKernel {
 public:
  ProductKernel(NestEmitter& emit, const Schedule& schedule)
      : emit_(emit),
        kernel_(emit.kernel()),
        schedule_(schedule),
        may_wrap_(SizeOf(kernel_.steps[kernel_.ReducedStep()].dtype) < 8),
        loop_(emit, {kernel_, schedule.loop, SumsOf(kernel_)}, 4) {
    for (const int loop : emit.Loops(~kernel_.reduced_loops & ~AxisBit(schedule.loop)))
      (kernel_.arrays[schedule.columns].steps[loop] == 0 ? row_loops_ : batch_loops_)
          .push_back(loop);
  }

  void Emit() {
    product_ = emit_.CallImport("sf.product_begin", emit_.getPtrTy(), {emit_.context(), Shape()});
    emit_.IfElse(
        emit_.CreateIsNull(product_),
        [&] { emit_.CreateStore(emit_.getInt32(firmware::kKernelFailed), emit_.software_errors); },
        [&] {
          Value* length = emit_.Extent(schedule_.loop);
          emit_.Nest(batch_loops_, emit_.start(), [&](const Place& batch) {
            emit_.For(emit_.getInt32(0), length, ProductShape::kMostColumns, [&](Value* first) {
              EmitColumns(emit_.Moved(batch, schedule_.loop, first),
                          emit_.Smaller(emit_.CreateSub(length, first),
                                        emit_.getInt32(ProductShape::kMostColumns)));
            });
          });
          emit_.CallImport("sf.product_end", emit_.getVoidTy(), product_);
        });
  }

 private:
  static std::optional<ir::Interval> SumsOf(const Kernel& kernel) {
    const DType dtype = kernel.steps[kernel.ReducedStep()].dtype;
    if (SizeOf(dtype) < 8) return std::nullopt;
    return ir::Interval{IsSigned(dtype) ? INT32_MIN : 0, INT32_MAX};
  }

  Value* Shape() {
    const ir::Axes depth_loops = emit_.Loops(kernel_.reduced_loops);
    const auto is_signed = [&](int array) {
      return emit_.getInt32(IsSigned(kernel_.arrays[array].dtype) ? 1 : 0);
    };
    Registers fields = {emit_.getInt32(row_loops_.size()),
                        emit_.getInt32(depth_loops.size()),
                        emit_.Stride(schedule_.columns, schedule_.loop),
                        is_signed(schedule_.rows),
                        is_signed(schedule_.columns),
                        emit_.getInt32(may_wrap_ ? 1 : 0)};
    for (const int loop : row_loops_)
      fields.append({emit_.Extent(loop), emit_.Stride(schedule_.rows, loop)});
    for (const int loop : depth_loops)
      fields.append({emit_.Extent(loop), emit_.Stride(schedule_.rows, loop),
                     emit_.Stride(schedule_.columns, loop)});
    Value* shape = emit_.NewVariable(llvm::ArrayType::get(emit_.getInt32Ty(), fields.size()));
    for (size_t i = 0; i < fields.size(); ++i)
      emit_.CreateStore(fields[i], emit_.CreateConstGEP1_32(emit_.getInt32Ty(), shape, i));
    return shape;
  }

  void EmitColumns(const Place& columns, Value* count) {
    emit_.CallImport("sf.product_columns", emit_.getVoidTy(),
                     {product_, columns.addresses[schedule_.columns], count});
    Value* length = emit_.Extent(row_loops_[0]);
    llvm::AllocaInst* done = emit_.Variable(emit_.getInt32(0));
    emit_.While([&] { return emit_.CreateICmpSLT(emit_.Read(done), length); },
                [&] {
                  Value* iterations = emit_.Smaller(emit_.CreateSub(length, emit_.Read(done)),
                                                    emit_.LoadScalar(DType::kInt32, product_));
                  EmitTile(emit_.Moved(columns, row_loops_[0], emit_.Read(done)), iterations,
                           count);
                  emit_.CreateStore(emit_.CreateAdd(emit_.Read(done), iterations), done);
                });
  }

  void EmitTile(const Place& tile, Value* iterations, Value* count) {
    Value* sums = emit_.CallImport("sf.product_rows", emit_.getPtrTy(),
                                   {product_, tile.addresses[schedule_.rows], iterations});
    const int lanes = loop_.hvx.lanes();
    emit_.For(emit_.getInt32(0), count, lanes, [&](Value* first) {
      llvm::AllocaInst* next = emit_.Variable(emit_.CreateGEP(emit_.getInt32Ty(), sums, first));
      Value* rest = emit_.Smaller(emit_.CreateSub(count, first), emit_.getInt32(lanes));
      emit_.For(emit_.getInt32(0), iterations, 1, [&](Value* iteration) {
        emit_.Nest(
            absl::MakeSpan(row_loops_).subspan(1), emit_.Moved(tile, row_loops_[0], iteration),
            [&](const Place& row) {
              VectorSteps steps(loop_, row, first, rest);
              steps.SetReduced({4, {emit_.CreateLoad(loop_.hvx.TypeOf(4), emit_.Read(next))}});
              steps.StoreResult();
              emit_.CreateStore(emit_.CreateConstGEP1_32(emit_.getInt32Ty(), emit_.Read(next),
                                                         ProductShape::kMostColumns),
                                next);
            });
      });
    });
  }

  NestEmitter& emit_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  bool may_wrap_;
  VectorLoop loop_;
  ir::Axes row_loops_;
  ir::Axes batch_loops_;
  Value* product_ = nullptr;
};

}  // namespace

llvm::Function* EmitKernel(llvm::Module& module, VectorUnit unit, const Kernel& kernel) {
  const Schedule schedule = ChooseSchedule(kernel);
  if (schedule.form == Schedule::Form::kScalar) return EmitScalarKernel(module, unit, kernel);
  NestEmitter emit(module, unit, kernel);
  const auto along = [&] { EmitAlong(emit, schedule.loop); };
  if (schedule.form == Schedule::Form::kProduct) {
    ProductKernel(emit, schedule).Emit();
  } else if (schedule.form == Schedule::Form::kAcross) {
    EmitAcross(emit, schedule.loop);
  } else if (schedule.other_loop.has_value()) {
    emit.IfElse(
        emit.CreateICmpSGE(emit.Extent(schedule.loop), emit.getInt32(tuning::kShortestRowToFold)),
        along, [&] { EmitAcross(emit, *schedule.other_loop); });
  } else {
    along();
  }
  return emit.Finish();
}

}  // namespace stillframe::codegen::hexagon
