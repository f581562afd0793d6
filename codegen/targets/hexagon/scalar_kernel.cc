// Emits a kernel for the NPU's scalar unit, one element at a time. This is the fallback for kernels
// that HVX cannot run, which include all those that produce floats.
#include "codegen/targets/hexagon/kernels.h"
#include "codegen/targets/hexagon/nest_emitter.h"
#include "runtime/device/firmware/abi.h"

namespace stillframe::codegen::hexagon {
namespace {

using ir::Kernel;
using llvm::Value;

class ScalarKernel {
 public:
  explicit ScalarKernel(NestEmitter& emit) : emit_(emit), kernel_(emit.kernel()) {}

  void Emit() {
    const int reduced = kernel_.ReducedStep();
    // A reduction of integers moves all its reduced loops innermost. Floats must keep the order of
    // the loops, so along outer reduced loops they accumulate in the output.
    const ir::AxisSet inner = reduced >= 0
                                  ? kernel_.reduced_loops
                                  : ~ir::AllAxes(kernel_.rank - kernel_.InnerReducedLoops());
    emit_.Nest(emit_.Loops(~inner), emit_.start(), [&](Place place) {
      if (reduced >= 0)
        place.scalars[reduced] =
            Reduce(kernel_.steps[reduced].operands[0], emit_.Loops(inner), place);
      emit_.StoreScalar(reduced < 0 && kernel_.combine.has_value()
                            ? Reduce(kernel_.result, emit_.Loops(inner), place)
                            : emit_.Scalar(kernel_.result, place),
                        place.addresses[0]);
    });
  }

 private:
  Value* Reduce(int term, ir::Axes loops, const Place& place) {
    const DType dtype = kernel_.steps[term].dtype;
    llvm::AllocaInst* total = emit_.Variable(
        kernel_.Accumulates() ? emit_.LoadScalar(dtype, place.addresses[0])
                              : emit_.ConstantOf(dtype, ir::IdentityBits(*kernel_.combine, dtype)));
    const bool sums_rows = kernel_.combine == ir::Op::kAdd && IsFloat(dtype) && !loops.empty();
    if (sums_rows) loops.pop_back();
    emit_.Nest(loops, place, [&](Place at) {
      Value* value = sums_rows ? SumOfRow(term, at) : emit_.Scalar(term, at);
      emit_.CreateStore(emit_.Apply(*kernel_.combine, dtype, dtype, {emit_.Read(total), value}),
                        total);
    });
    return emit_.Read(total);
  }

  // Adds a row of floats in NumPy's order; see `firmware::PairwiseSum`.
  Value* SumOfRow(int term, const Place& row) {
    const DType dtype = kernel_.steps[term].dtype;
    const std::string name(Info(dtype).name);
    const int loop = kernel_.rank - 1;
    Value* sum = emit_.NewVariable(llvm::ArrayType::get(
        emit_.getInt64Ty(), sizeof(firmware::PairwiseSum<double>) / sizeof(int64_t)));
    llvm::AllocaInst* errors = emit_.Variable(emit_.getInt32(0));
    llvm::AllocaInst* done = emit_.Variable(emit_.getInt32(0));
    llvm::AllocaInst* wanted = emit_.Variable(
        emit_.CallImport("sf.sum_begin." + name, emit_.getInt32Ty(), {sum, emit_.Extent(loop)}));
    emit_.While([&] { return emit_.CreateIsNotNull(emit_.Read(wanted)); },
                [&] {
                  const Place first = emit_.Moved(row, loop, emit_.Read(done));
                  emit_.For(emit_.getInt32(0), emit_.Read(wanted), 1, [&](Value* index) {
                    Place at = emit_.Moved(first, loop, index);
                    Value* value = emit_.Scalar(term, at);
                    emit_.StoreScalar(value, emit_.CreateGEP(value->getType(), sum, index));
                  });
                  emit_.CreateStore(emit_.CreateAdd(emit_.Read(done), emit_.Read(wanted)), done);
                  emit_.CreateStore(
                      emit_.CallImport("sf.sum_next." + name, emit_.getInt32Ty(), {sum, errors}),
                      wanted);
                });
    emit_.CreateStore(emit_.CreateOr(emit_.Read(emit_.software_errors), emit_.Read(errors)),
                      emit_.software_errors);
    return emit_.LoadScalar(dtype, sum);
  }

  NestEmitter& emit_;
  const Kernel& kernel_;
};

}  // namespace

llvm::Function* EmitScalarKernel(llvm::Module& module, VectorUnit unit, const Kernel& kernel) {
  NestEmitter emit(module, unit, kernel);
  ScalarKernel(emit).Emit();
  return emit.Finish();
}

}  // namespace stillframe::codegen::hexagon
