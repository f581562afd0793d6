// Emits what the NPU's scalar and vector kernels have in common: reading the arguments, the loop
// nest, and the steps that run on the scalar unit.
//
// A kernel takes two parameters: the array of arguments that `runtime::KernelFunction` describes,
// and the `firmware::Context`.
#pragma once

#include <vector>

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::hexagon {

// One point of the loop nest.
struct Place {
  // The address of each array's element. For a `kCounted` array, it is the element's value.
  std::vector<llvm::Value*> addresses;
  // For each step, its value if it has been computed here, and otherwise null.
  std::vector<llvm::Value*> scalars;
};

class NestEmitter : public Emitter {
 public:
  NestEmitter(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel);

  const ir::Kernel& kernel() const { return kernel_; }
  llvm::Value* context() const { return function_->getArg(1); }
  const Place& start() const { return start_; }
  // Extents and strides have 32 bits, except that the strides of a `kCounted` array have 64.
  llvm::Value* Extent(int loop) const { return extents_[loop]; }
  llvm::Value* Stride(int64_t array, int loop) const { return strides_[array][loop]; }
  llvm::Value* Smaller(llvm::Value* a, llvm::Value* b) {
    return CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b);
  }

  // Lists the wanted loops, from the outermost.
  ir::Axes Loops(ir::AxisSet wanted) const;
  Place Moved(const Place& place, int loop, llvm::Value* index);
  void Nest(absl::Span<const int> loops, const Place& place, llvm::function_ref<void(Place)> body);

  // Computes a step on the scalar unit, unless `place` has it already.
  llvm::Value* Scalar(int step, Place& place);
  // Emits a scalar operation, and adds its arithmetic errors to `software_errors`.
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
