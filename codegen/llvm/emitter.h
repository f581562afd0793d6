// What everything that emits LLVM IR shares: the builder, the types, imports and small control
// flow.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <cstdint>

#include "codegen/ir/ops.h"

namespace stillframe::codegen {

// What the emitters need to know of a processor.
struct VectorUnit {
  int bits = 128;
  bool has_fma = false;
  // It needs its scalars aligned, has no float16 but its bits, and converts floats in its own way.
  bool is_npu = false;
  // It lacks FMA, but the host's own libraries have it, and their bits are wanted at any cost.
  bool emulates_fma = false;
};

class Emitter : public llvm::IRBuilder<> {
 public:
  Emitter(llvm::Module& module, VectorUnit unit)
      : llvm::IRBuilder<>(module.getContext()), module_(module), unit_(unit) {}

  const VectorUnit& unit() const { return unit_; }
  llvm::Module& module() const { return module_; }

  // Continues at the start of a new function.
  llvm::Function* BeginFunction(const llvm::Twine& name, llvm::Type* result,
                                llvm::ArrayRef<llvm::Type*> parameters);
  llvm::BasicBlock* NewBlock();
  llvm::AllocaInst* NewVariable(llvm::Type* type);
  llvm::AllocaInst* Variable(llvm::Value* start);
  llvm::Value* Read(llvm::AllocaInst* variable) {
    return CreateLoad(variable->getAllocatedType(), variable);
  }

  // A boolean is one bit in registers and a byte in memory. A complex number is a pair of values in
  // registers, and a vector of alternating parts in memory.
  llvm::Type* TypeOf(DType dtype);
  llvm::Type* MemoryTypeOf(DType dtype);
  llvm::Constant* ConstantOf(DType dtype, int64_t bits);
  llvm::Value* ToMemory(llvm::Value* value);
  llvm::Value* FromMemory(llvm::Value* value, DType dtype);
  // Neither assumes any alignment, but on the NPU.
  llvm::Value* LoadScalar(DType dtype, llvm::Value* pointer);
  void StoreScalar(llvm::Value* value, llvm::Value* pointer);
  llvm::Value* SlotAt(llvm::Value* slots, int64_t index);

  // These take scalars and vectors alike.
  static int LanesOf(const llvm::Value* value);
  llvm::Value* Splat(llvm::Value* scalar, int lanes);
  llvm::Value* Pair(llvm::Value* real, llvm::Value* imaginary);
  llvm::Value* LaneBits(llvm::Value* mask);
  llvm::Value* BitsOf(llvm::Value* real);
  // Uses the constrained intrinsic where exceptions must be exact.
  llvm::Value* CallFloat(llvm::Intrinsic::ID plain, llvm::Intrinsic::ID constrained,
                         llvm::ArrayRef<llvm::Value*> arguments);

  // Names come from the runtime's import table.
  llvm::FunctionCallee Import(const llvm::Twine& name, llvm::Type* result,
                              llvm::ArrayRef<llvm::Type*> parameters);
  llvm::CallInst* CallImport(const llvm::Twine& name, llvm::Type* result,
                             llvm::ArrayRef<llvm::Value*> arguments);

  // Its result depends on its arguments alone, so LLVM may move, share or drop it.
  llvm::CallInst* CallPureImport(const llvm::Twine& name, llvm::Type* result,
                                 llvm::ArrayRef<llvm::Value*> arguments);

  void If(llvm::Value* condition, llvm::function_ref<void()> body, bool rarely = false);
  void IfElse(llvm::Value* condition, llvm::function_ref<void()> if_true,
              llvm::function_ref<void()> if_false);
  void GoOnIf(llvm::Value* condition, llvm::BasicBlock* otherwise);
  void BranchRarely(llvm::Value* condition, llvm::BasicBlock* rare, llvm::BasicBlock* usual);
  void While(llvm::function_ref<llvm::Value*()> condition, llvm::function_ref<void()> body);
  // Counts from `begin` by `step` while below `end`, and returns where it stopped.
  llvm::Value* For(llvm::Value* begin, llvm::Value* end, int64_t step,
                   llvm::function_ref<void(llvm::Value*)> body);

  // In a kernel, the variable that gathers the errors that hardware flags do not show.
  llvm::AllocaInst* software_errors = nullptr;

 private:
  llvm::Align AlignmentOf(llvm::Type* type) const;

  llvm::Module& module_;
  VectorUnit unit_;
};

}  // namespace stillframe::codegen
