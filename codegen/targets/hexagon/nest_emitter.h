// What all of the NPU's kernels share: their arguments, their loops, and steps on the scalar unit.
// A kernel takes the arguments of a `runtime::KernelFunction` and the firmware's context.
#pragma once

#include <vector>

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::hexagon {

// A point of the nest.
struct Place {
  std::vector<llvm::Value*> addresses;  // For an array that only counts, its number.
  std::vector<llvm::Value*> scalars;    // The steps that have been evaluated here.
};

class NestEmitter : public Emitter {
 public:
  NestEmitter(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel);

  const ir::Kernel& kernel() const { return kernel_; }
  llvm::Value* context() const { return function_->getArg(1); }
  const Place& start() const { return start_; }
  // These have 32 bits, but for the strides of an array that only counts.
  llvm::Value* Extent(int loop) const { return extents_[loop]; }
  llvm::Value* Stride(int64_t array, int loop) const { return strides_[array][loop]; }
  llvm::Value* Smaller(llvm::Value* a, llvm::Value* b) {
    return CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b);
  }

  // From the outermost.
  ir::Axes Loops(ir::AxisSet wanted) const;
  Place Moved(const Place& place, int loop, llvm::Value* index);
  void Nest(absl::Span<const int> loops, const Place& place, llvm::function_ref<void(Place)> body);

  llvm::Value* Scalar(int step, Place& place);
  // Notes its arithmetic errors.
  llvm::Value* Apply(ir::Op op, DType dtype, DType result, llvm::ArrayRef<llvm::Value*> operands);

  llvm::Function* Finish();

 private:
  llvm::Value* Compute(const ir::Kernel::Step& step, Place& place);

  const ir::Kernel& kernel_;
  llvm::Function* function_;
  std::vector<llvm::Value*> extents_;
  std::vector<std::vector<llvm::Value*>> strides_;
  std::vector<llvm::Value*> scalars_;
  Place start_;
};

}  // namespace stillframe::codegen::hexagon
