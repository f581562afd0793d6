// Emits several iterations of a scalar loop at once, one in each lane of a vector.
//
// Where the lanes diverge, both sides of the branch run under masks. The vector code never leaves
// the region. On a failed check or an arithmetic error it "gives up" before it has written
// anything, and scalar code repeats those iterations. Stores are therefore delayed to the end of
// the iteration, unless `ir::VectorizeAttributes` says that they can be made at once.
#pragma once

#include <map>

#include "absl/container/node_hash_map.h"
#include "codegen/analysis/lanes.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

class VectorLoop {
 public:
  using Value = llvm::Value;
  using Lookup = llvm::function_ref<Value*(const ir::Value*)>;

  // Whether the loop can be vectorised for this processor.
  static bool Suits(const ir::CountedLoop& counted, VectorUnit unit);
  // `mark` is the loop's `kVectorize` node.
  static int LanesFor(const ir::CountedLoop& counted, const ir::Node& mark, VectorUnit unit);

  // `outer` looks up the values that are defined before the loop. `fuel` holds the fuel.
  VectorLoop(Emitter& emit, const ir::CountedLoop& counted, const ir::Node& mark, Lookup outer,
             Value* context, llvm::AllocaInst* fuel);

  int lanes() const { return lanes_; }
  // With fewer iterations left than this, scalar code runs them.
  int least_iterations() const;
  // Emits the run-time test for whether the vector code may be used at all.
  Value* MayRun();
  // How many iterations the next vector runs. Only a loop with an inner loop has partial vectors.
  Value* CountFor(Value* iterations_left);
  // Emits `count` iterations, given the loop's parameters for the first. Returns the parameters
  // after the last, except that the counters are not advanced.
  llvm::SmallVector<Value*> Emit(llvm::ArrayRef<Value*> parameters, Value* count,
                                 llvm::BasicBlock* give_up);

 private:
  // A value in all lanes. A varying value is a vector, and a uniform one is a scalar. A linear
  // value is the scalar of the first lane, with the `step` from each lane to the next.
  struct Lanes {
    Value* value = nullptr;
    Value* step = nullptr;
  };
  // The target of jumps. If all lanes arrive together, a jump branches to `block`. If the label is
  // split (see `ir::LaneAnalysis::IsSplit`), a jump adds its lanes to the mask `arrived` instead.
  struct Label {
    llvm::BasicBlock* block = nullptr;
    llvm::AllocaInst* arrived = nullptr;
    llvm::SmallVector<llvm::AllocaInst*> variables;
  };
  // A delayed store. Until it is written to memory, loads of the same element take its value.
  struct DelayedStore {
    DType dtype;
    llvm::AllocaInst* value;
    llvm::AllocaInst* is_written;
    llvm::AllocaInst* address;
    llvm::AllocaInst* step;
    Value* constant_step = nullptr;
  };
  // `mask` has the lanes that are running, or is null for all. Control goes to `end` once they have
  // all jumped away.
  struct Scope {
    Value* mask;
    llvm::BasicBlock* end;
  };

  // vector_loop.cc
  Lanes Get(const ir::Value* value);
  Value* Vector(const ir::Value* value) { return ToVector(Get(value)); }
  Value* ToVector(Lanes lanes);
  llvm::Type* VectorOf(llvm::Type* type) const { return llvm::FixedVectorType::get(type, lanes_); }
  Value* Masked(Value* condition, Value* mask);
  Value* Any(Value* condition);
  void ForEachLane(Value* mask, llvm::function_ref<void(Value* lane)> body);
  void GiveUpIf(Value* condition, Value* mask);
  Lanes EmitLinear(const ir::Node& node, Value* mask);
  Lanes EmitValue(const ir::Node& node, Value* mask);
  void EmitReport(const ir::Node& node, Value* mask);
  Label& NewLabel(const ir::Node& node, const ir::Values& values);
  // These pass the values of a jump to its label, and read them at the label.
  void Arrive(const ir::Node& target, const ir::Values& operands, Value* mask);
  void Receive(const Label& label, const ir::Values& values);
  void EmitBlock(const ir::Node& node, Scope& scope);
  void EmitLoop(const ir::Node& node, Scope scope);
  void EmitIf(const ir::Node& node, Scope scope);
  void EmitJump(const ir::Node& node, Scope scope);
  void EmitNodes(const ir::Region& region, Scope scope);
  // Adds all lanes of `terms` to a scalar sum.
  Value* AddUp(Value* sum, Value* terms);

  // vector_memory.cc
  Value* Load(DType dtype, Lanes address, Value* mask);
  void Store(Value* vector, Lanes address, Value* mask);
  void MakeDelayedStores();
  void EmitAccess(const ir::Node& node, Value* mask);
  void FlushDelayedStores();

  Emitter& emit_;
  const ir::CountedLoop& counted_;
  const ir::Node& mark_;
  ir::VectorizeAttributes plan_;
  Lookup outer_;
  Value* context_;
  llvm::AllocaInst* fuel_;
  int lanes_;
  ir::LaneAnalysis analysis_;
  bool has_inner_loop_ = false;
  // The loop has been captured on the guess that no arithmetic error would raise an exception.
  bool assumes_no_stopping_errors_ = false;

  llvm::BasicBlock* give_up_ = nullptr;
  absl::flat_hash_map<const ir::Value*, Lanes> values_;
  absl::node_hash_map<const ir::Node*, Label> labels_;
  std::map<int64_t, DelayedStore> delayed_stores_;
  // The loads of one fixed element, with their addresses. A store to one of them gives up.
  std::vector<std::pair<const ir::Node*, llvm::AllocaInst*>> watched_;
};

}  // namespace stillframe::codegen
