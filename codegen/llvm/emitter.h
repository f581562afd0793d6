// The IR builder that all code generation shares.
//
// It extends `llvm::IRBuilder` with the representation of each dtype, calls of the runtime, and
// structured control flow. Emitters keep mutable state in stack variables, which `Prepare` in
// backend.h later promotes to SSA values.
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
  // The NPU needs its scalars aligned, holds a float16 only as an integer with its bits, and
  // converts floats to integers differently from x86.
  bool is_npu = false;
  // If the target lacks FMA, it is emulated however slow that is. The host's own libraries use it,
  // and results must have their bits.
  bool emulates_fma = false;
};

class Emitter : public llvm::IRBuilder<> {
 public:
  Emitter(llvm::Module& module, VectorUnit unit)
      : llvm::IRBuilder<>(module.getContext()), module_(module), unit_(unit) {}

  const VectorUnit& unit() const { return unit_; }
  llvm::Module& module() const { return module_; }

  // Creates a function with internal linkage, and moves the insertion point to its start.
  llvm::Function* BeginFunction(const llvm::Twine& name, llvm::Type* result,
                                llvm::ArrayRef<llvm::Type*> parameters);
  llvm::BasicBlock* NewBlock();
  // These allocate a variable in the entry block. The second also stores `start` to it here.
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
  // These two assume no alignment, except on the NPU.
  llvm::Value* LoadScalar(DType dtype, llvm::Value* pointer);
  void StoreScalar(llvm::Value* value, llvm::Value* pointer);
  // The address of an element of an array of 64-bit slots.
  llvm::Value* SlotAt(llvm::Value* slots, int64_t index);

  // These take scalars and vectors alike.
  static int LanesOf(const llvm::Value* value);
  llvm::Value* Splat(llvm::Value* scalar, int lanes);
  llvm::Value* Pair(llvm::Value* real, llvm::Value* imaginary);
  // Packs a mask into a 64-bit integer, with one bit for each lane.
  llvm::Value* LaneBits(llvm::Value* mask);
  // Reinterprets floats as integers of the same width.
  llvm::Value* BitsOf(llvm::Value* real);
  // Calls the constrained intrinsic if the floating-point flags must be exact, as in a CPU kernel.
  llvm::Value* CallFloat(llvm::Intrinsic::ID plain, llvm::Intrinsic::ID constrained,
                         llvm::ArrayRef<llvm::Value*> arguments);

  // These declare and call a function of the runtime, by its name in runtime/imports.cc.
  llvm::FunctionCallee Import(const llvm::Twine& name, llvm::Type* result,
                              llvm::ArrayRef<llvm::Type*> parameters);
  llvm::CallInst* CallImport(const llvm::Twine& name, llvm::Type* result,
                             llvm::ArrayRef<llvm::Value*> arguments);

  // For a function whose result depends on its arguments alone. LLVM may move, merge or drop it.
  llvm::CallInst* CallPureImport(const llvm::Twine& name, llvm::Type* result,
                                 llvm::ArrayRef<llvm::Value*> arguments);

  void If(llvm::Value* condition, llvm::function_ref<void()> body, bool rarely = false);
  void IfElse(llvm::Value* condition, llvm::function_ref<void()> if_true,
              llvm::function_ref<void()> if_false);
  // Continues in a new block if the condition holds, and otherwise branches to `otherwise`.
  void GoOnIf(llvm::Value* condition, llvm::BasicBlock* otherwise);
  void BranchRarely(llvm::Value* condition, llvm::BasicBlock* rare, llvm::BasicBlock* usual);
  void While(llvm::function_ref<llvm::Value*()> condition, llvm::function_ref<void()> body);
  // Counts from `begin` by `step` while below `end`, and returns where it stopped.
  llvm::Value* For(llvm::Value* begin, llvm::Value* end, int64_t step,
                   llvm::function_ref<void(llvm::Value*)> body);

  // In a kernel, this variable collects the arithmetic errors that the hardware flags do not show,
  // such as integer division by zero. It is null elsewhere.
  llvm::AllocaInst* software_errors = nullptr;

 private:
  llvm::Align AlignmentOf(llvm::Type* type) const;

  llvm::Module& module_;
  VectorUnit unit_;
};

}  // namespace stillframe::codegen
