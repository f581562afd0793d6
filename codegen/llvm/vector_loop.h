// Emits several trips of a loop at once, one in each lane. Where they part, both ways are run under
// masks. Nothing here leaves the region: on a failed check or an arithmetic error the trips are
// given up before they have written anything, and scalar code runs them. See
// `ir::VectorizeAttributes`.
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

  static bool Suits(const ir::CountedLoop& counted, VectorUnit unit);
  static int LanesFor(const ir::CountedLoop& counted, const ir::Node& mark, VectorUnit unit);

  // `outer` has the values from before the loop.
  VectorLoop(Emitter& emit, const ir::CountedLoop& counted, const ir::Node& mark, Lookup outer,
             Value* context, llvm::AllocaInst* budget);

  int lanes() const { return lanes_; }
  int least_iterations() const;
  Value* MayRun();
  Value* CountFor(Value* iterations_left);
  // Takes the parameters of the first of the trips. Returns those after the last, but for the
  // counters.
  llvm::SmallVector<Value*> Emit(llvm::ArrayRef<Value*> parameters, Value* count,
                                 llvm::BasicBlock* give_up);

 private:
  // A linear value is that of the first lane, and a step.
  struct Lanes {
    Value* value = nullptr;
    Value* step = nullptr;
  };
  struct Label {
    llvm::BasicBlock* block = nullptr;    // Unless it is split.
    llvm::AllocaInst* arrived = nullptr;  // If it is.
    llvm::SmallVector<llvm::AllocaInst*> variables;
  };
  struct Cell {
    DType dtype;
    llvm::AllocaInst* value;
    llvm::AllocaInst* is_written;
    llvm::AllocaInst* address;
    llvm::AllocaInst* step;
    Value* constant_step = nullptr;
  };
  // The lanes that are running, or null for all, and where control goes once they have all jumped.
  struct Scope {
    Value* mask;
    llvm::BasicBlock* end;
  };

  // vector_loop.cc
  Lanes Get(const ir::Value* value);
  Value* Vector(const ir::Value* value) { return Widen(Get(value)); }
  Value* Widen(Lanes lanes);
  llvm::Type* VectorOf(llvm::Type* type) const { return llvm::FixedVectorType::get(type, lanes_); }
  Value* Masked(Value* condition, Value* mask);
  Value* Any(Value* condition);
  void ForEachLane(Value* mask, llvm::function_ref<void(Value* lane)> body);
  void GiveUpIf(Value* condition, Value* mask);
  Lanes EmitLinear(const ir::Node& node, Value* mask);
  Lanes EmitValue(const ir::Node& node, Value* mask);
  void EmitReport(const ir::Node& node, Value* mask);
  Label& NewLabel(const ir::Node& node, const ir::Values& values);
  void Arrive(const ir::Node& target, const ir::Values& operands, Value* mask);
  void Receive(const Label& label, const ir::Values& values);
  void EmitBlock(const ir::Node& node, Scope& scope);
  void EmitLoop(const ir::Node& node, Scope scope);
  void EmitIf(const ir::Node& node, Scope scope);
  void EmitJump(const ir::Node& node, Scope scope);
  void EmitNodes(const ir::Region& region, Scope scope);
  Value* AddUp(Value* sum, Value* terms);

  // vector_memory.cc
  Value* Load(DType dtype, Lanes address, Value* mask);
  void Store(Value* vector, Lanes address, Value* mask);
  void MakeCells();
  void EmitAccess(const ir::Node& node, Value* mask);
  void WriteCells();

  Emitter& emit_;
  const ir::CountedLoop& counted_;
  const ir::Node& mark_;
  ir::VectorizeAttributes plan_;
  Lookup outer_;
  Value* context_;
  llvm::AllocaInst* budget_;
  int lanes_;
  ir::LaneAnalysis analysis_;
  bool has_inner_loop_ = false;
  bool foresees_errors_ = false;

  llvm::BasicBlock* give_up_ = nullptr;
  absl::flat_hash_map<const ir::Value*, Lanes> values_;
  absl::node_hash_map<const ir::Node*, Label> labels_;
  std::map<int64_t, Cell> cells_;
  std::vector<std::pair<const ir::Node*, llvm::AllocaInst*>> watched_;  // With their addresses.
};

}  // namespace stillframe::codegen
