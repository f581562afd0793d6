// Emits the nodes of a lowered graph into one function: a whole region, or a loop that is shared.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "codegen/analysis/counted_loop.h"
#include "codegen/llvm/kernel_table.h"

namespace stillframe::codegen {

class FunctionEmitter {
 public:
  FunctionEmitter(llvm::Module& module, VectorUnit unit, KernelTable& kernels,
                  const ir::Graph& graph)
      : emit_(module, unit), kernels_(kernels), graph_(graph) {}

  void EmitRegion();

 private:
  using Value = llvm::Value;
  using Values = llvm::SmallVector<Value*>;

  struct Label {
    llvm::BasicBlock* block;
    llvm::SmallVector<llvm::PHINode*> parameters;
  };

  // function_emitter.cc
  llvm::Function* Begin(const llvm::Twine& name, int integers, const ir::Region& code);
  Value* Get(const ir::Value* value);
  Values Get(absl::Span<ir::Value* const> values);
  Value* StoreSlots(llvm::ArrayRef<Value*> values, Value* slots);
  void LoadSlots(absl::Span<ir::Value* const> values, Value* slots);
  Value* WorkDone();
  void Return(Value* exit);
  llvm::BasicBlock* EdgeTo(const ir::Exit& exit);
  void LeaveIf(Value* condition, const ir::Node& node);
  Value* CallOrLeave(const std::string& name, Values arguments, const ir::Node& node);
  Value* ConsumeFuel(Value* work);
  void EmitLaunch(const ir::Node& node);
  void LaunchOnCpu(const ir::Node& node, KernelTable::Entry kernel, const Values& operands);
  void EmitReserved(const ir::Node& node);
  void EmitAllocate(const ir::Node& node);
  void EmitAccess(const ir::Node& node);
  void EmitTape(const ir::Node& node);
  void EmitReport(const ir::Node& node);
  void EmitPoll(const ir::Node& node);
  llvm::BasicBlock* NewLabel(const ir::Node& node, const ir::Values& parameters);
  void Jump(const ir::Node* target, llvm::ArrayRef<Value*> operands);
  void EmitIf(const ir::Node& node);
  void EmitNode(ir::Node& node);
  void EmitNodes(const ir::Region& region);

  // host_emitter.cc
  void EmitHost(const ir::Node& node);

  // probes.cc
  std::string NameAt(const char* what, const ir::Node& node) const;
  void EmitMark(int location);
  void EmitMarkedNode(ir::Node& node);

  // loop_emitter.cc
  void EmitLoop(ir::Node& loop);
  void EmitHead(const ir::CountedLoop& counted);
  Values After(const ir::CountedLoop& counted, Value* iterations);
  Values EmitIterations(const ir::CountedLoop& counted, const ir::Node* vector_mark, Value* begin,
                        Value* end);
  Values EmitParallelFor(const ir::CountedLoop& counted, const ir::Node& mark,
                         const ir::Node* vector_mark);
  llvm::Function* EmitLoopFunction(const ir::CountedLoop& counted, const ir::Node* vector_mark,
                                   absl::Span<ir::Value* const> captured);

  Emitter emit_;
  KernelTable& kernels_;
  const ir::Graph& graph_;
  bool emits_marks_ = false;
  bool reserves_buffers_ = false;
  const ir::Node* marked_loop_ = nullptr;  // The innermost around the present node.
  Value* context_ = nullptr;
  Value* outputs_ = nullptr;
  Value* host_state_ = nullptr;
  Value* arguments_ = nullptr;             // Slots for what is passed to the runtime in memory.
  llvm::AllocaInst* budget_ = nullptr;     // The work left until the next poll.
  llvm::AllocaInst* has_batch_ = nullptr;  // Whether kernels may have been put off.
  bool may_have_batch_ = false;
  const ir::Node* parallel_mark_ = nullptr;  // For the next loop.
  const ir::Node* vector_mark_ = nullptr;
  absl::flat_hash_map<const ir::Value*, Value*> values_;
  absl::flat_hash_map<const ir::Node*, Label> labels_;
  absl::flat_hash_map<const ir::Snapshot*, llvm::PHINode*> snapshots_;
};

}  // namespace stillframe::codegen
