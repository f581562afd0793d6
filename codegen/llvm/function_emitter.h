// Translates the nodes of a lowered graph into one LLVM function.
//
// The function is one of the graph's functions or the body of a parallel loop. It holds the control
// flow, the scalar code and the exits, and calls kernels and the runtime for work on arrays. Both
// targets use this class. Its methods are spread over the five files that are named below.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "codegen/analysis/counted_loop.h"
#include "codegen/llvm/fast_path_emitter.h"
#include "codegen/llvm/kernel_table.h"

namespace stillframe::codegen {

class FunctionEmitter {
 public:
  FunctionEmitter(llvm::Module& module, VectorUnit unit, KernelTable& kernels,
                  const ir::Graph& graph)
      : emit_(module, unit), kernels_(kernels), graph_(graph) {}

  // Emits the graph's function with this number, whose own nodes are in `body`; see ir/functions.h.
  llvm::Function* EmitFunction(int number, const ir::Region& body, SharedFastPaths& shared);
  // The name under which calls of that function declare it.
  static std::string DeclaredName(int number) { return "sf.callee." + std::to_string(number); }

 private:
  using Value = llvm::Value;
  using Values = llvm::SmallVector<Value*>;

  // Where the jumps to a block or a loop go, with a phi for each value that they pass.
  struct Label {
    llvm::BasicBlock* block;
    llvm::SmallVector<llvm::PHINode*> parameters;
  };

  // function_emitter.cc
  // Starts the function. Its parameters are the context, the inputs, the outputs, and `integers`
  // further integers.
  llvm::Function* Begin(const llvm::Twine& name, int integers, const ir::Region& code);
  Value* Get(const ir::Value* value);
  Values Get(absl::Span<ir::Value* const> values);
  Value* StoreSlots(llvm::ArrayRef<Value*> values, Value* slots);
  void LoadSlots(absl::Span<ir::Value* const> values, Value* slots);
  // The work since the last poll.
  Value* WorkDone();
  void Return(Value* exit);
  // Returns the block that takes the exit, to which the caller must branch from the present block.
  // Exits with the same snapshot share the code that writes it.
  llvm::BasicBlock* EdgeTo(const ir::Exit& exit);
  void LeaveIf(Value* condition, const ir::Node& node);
  // Calls an import that takes the context first. A negative result takes the node's exit.
  Value* CallOrLeave(const std::string& name, Values arguments, const ir::Node& node);
  // Returns the fuel that is left.
  Value* ConsumeFuel(Value* work);
  void EmitLaunch(const ir::Node& node);
  void LaunchOnCpu(const ir::Node& node, KernelTable::Entry kernel, const Values& operands);
  void EmitReserved(const ir::Node& node);
  void EmitAllocate(const ir::Node& node);
  void EmitAccess(const ir::Node& node);
  void EmitTape(const ir::Node& node);
  void EmitReport(const ir::Node& node);
  void EmitPoll(const ir::Node& node);
  // Adds to the counter of the poll's loop, if it has one. `poll` may be null.
  void CountIterations(const ir::Node* poll, Value* count);
  llvm::BasicBlock* NewLabel(const ir::Node& node, const ir::Values& parameters);
  void Jump(const ir::Node* target, llvm::ArrayRef<Value*> operands);
  void EmitIf(const ir::Node& node);
  void EmitNode(ir::Node& node);
  void EmitNodes(const ir::Region& region);

  // host_emitter.cc
  void EmitHost(const ir::Node& node);
  // Has the host carry out the node's operation.
  void Perform(const ir::Node& node);
  // Does the same, after trying the fast paths that are not emitted in line.
  void PerformOutOfLine(const ir::Node& node);

  // call_emitter.cc
  // These take the offset of a field of `runtime::DirectCalls`.
  Value* CallField(size_t offset);
  Value* LoadCallField(size_t offset);
  void BeginCallee();
  // Whether the fuel or the stack has run low.
  Value* NeedsHostBeforeCall();
  // Shows the objects to the collector until the call returns. Returns the caller's own record.
  Value* PushRoots(const ir::Values& roots);
  void EmitCallCheck(const ir::Node& node, const ir::DirectCall& call);
  void EmitCall(const ir::Node& node, const ir::DirectCall& call);

  // probes.cc
  // A symbol for a kernel or a loop. It includes the source location if that is wanted for `perf`.
  std::string NameAt(const char* what, const ir::Node& node) const;
  // Tells the runtime that the time from here on belongs to this location.
  void EmitTimingMark(int location);
  void EmitTimedNode(ir::Node& node);

  // loop_emitter.cc
  void EmitLoop(ir::Node& loop);
  // Emits what comes before the loop's test, except for the poll.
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
  int function_ = 0;
  SharedFastPaths* shared_ = nullptr;
  bool emits_timing_marks_ = false;
  bool reserves_buffers_ = false;
  const ir::Node* timed_loop_ = nullptr;  // The innermost timed loop around the present node.
  Value* context_ = nullptr;
  Value* inputs_ = nullptr;
  Value* outputs_ = nullptr;
  Value* caller_roots_ = nullptr;  // Room for a `runtime::CallerRoots` and its objects.
  Value* host_state_ = nullptr;
  Value* counters_ = nullptr;  // `CallContext::iterations`, if a loop counts its iterations.
  // Scratch slots for arguments that are passed to the runtime in memory.
  Value* arguments_ = nullptr;
  // The fuel, which is the work that is left until the next poll.
  llvm::AllocaInst* fuel_ = nullptr;
  // Whether the runtime has put off kernels in a batch; see runtime/kernels/batch.h.
  llvm::AllocaInst* has_batch_ = nullptr;
  // Whether `has_batch_` can be true at this point. If not, loads and stores need not test it.
  bool may_have_batch_ = false;
  // The `kParallelFor` and the `kVectorize` that apply to the next loop, if there are any.
  const ir::Node* parallel_mark_ = nullptr;
  const ir::Node* vector_mark_ = nullptr;
  absl::flat_hash_map<const ir::Value*, Value*> values_;
  absl::flat_hash_map<const ir::Node*, Label> labels_;
  // For each snapshot, the phi of exit ids at the start of the block that writes it.
  absl::flat_hash_map<const ir::Snapshot*, llvm::PHINode*> snapshots_;
};

}  // namespace stillframe::codegen
