#include "codegen/targets/cpu/loop_calls.h"

#include "runtime/kernels/inner_loops.h"

namespace stillframe::codegen::cpu {

using llvm::Value;

LoopCalls::LoopCalls(Emitter& emit, const ir::Kernel& kernel, int64_t length) : emit_(emit) {
  // The results that a `kCallLoop` drops may be wider than any step.
  int widest = 1;
  for (const ir::Kernel::Step& step : kernel.steps)
    widest =
        std::max(widest, SizeOf(step.op == ir::Op::kCallLoop ? DType::kComplex128 : step.dtype));
  // The slack is there because the last vector may reach past the end, and because NumPy's loops
  // may treat adjacent arrays as overlapping.
  bytes_ = (length * widest) + 256;
}

Value* LoopCalls::NewBuffer() {
  llvm::AllocaInst* buffer = emit_.NewVariable(llvm::ArrayType::get(emit_.getInt8Ty(), bytes_));
  buffer->setAlignment(llvm::Align(64));
  return buffer;
}

Value* LoopCalls::Buffer(int number) {
  while (std::ssize(buffers_) <= number) buffers_.push_back(NewBuffer());
  return buffers_[number];
}

Value* LoopCalls::MaskBuffer() { return mask_ != nullptr ? mask_ : mask_ = NewBuffer(); }

void LoopCalls::Call(const ir::Kernel::Step& step, Value* address, llvm::ArrayRef<Value*> operands,
                     Value* results, Value* count, Value* mask) {
  std::vector<Value*> arrays(operands.begin(), operands.end());
  if (step.UsesHostLoop()) {
    address = emit_.CallPureImport("sf.host_loop", emit_.getPtrTy(),
                                   {emit_.getInt64(ir::HostLoopSlot(step.op, step.dtype))});
    arrays.push_back(results);
  } else {
    address = emit_.CreateIntToPtr(address, emit_.getPtrTy());
    while (unused_results_.size() < runtime::InnerLoop::kMostArrays)
      unused_results_.push_back(NewBuffer());
    arrays.insert(arrays.end(), unused_results_.begin() + std::ssize(arrays),
                  unused_results_.end());
    arrays[step.immediate] = results;
  }
  Value* pointers = emit_.NewVariable(llvm::ArrayType::get(emit_.getPtrTy(), arrays.size()));
  for (int64_t index = 0; index < std::ssize(arrays); ++index)
    emit_.CreateStore(arrays[index], emit_.SlotAt(pointers, index));
  Value* errors = mask == nullptr ? emit_.CallImport("sf.call_loop", emit_.getInt32Ty(),
                                                     {address, pointers, count})
                                  : emit_.CallImport("sf.call_loop_where", emit_.getInt32Ty(),
                                                     {address, pointers, count, mask});
  emit_.CreateStore(emit_.CreateOr(emit_.Read(emit_.software_errors), errors),
                    emit_.software_errors);
}

}  // namespace stillframe::codegen::cpu
