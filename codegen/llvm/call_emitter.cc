// Emits the calls between the functions of a region; see runtime/direct_calls.h.
#include "codegen/llvm/function_emitter.h"
#include "runtime/direct_calls.h"
#include "runtime/tuning.h"

namespace stillframe::codegen {

using llvm::Value;
using runtime::DirectCalls;

Value* FunctionEmitter::CallField(size_t offset) {
  return emit_.CreatePtrAdd(inputs_, emit_.getInt64(offset - sizeof(DirectCalls)));
}

Value* FunctionEmitter::LoadCallField(size_t offset) {
  return emit_.CreateLoad(emit_.getInt64Ty(), CallField(offset));
}

void FunctionEmitter::BeginCallee() {
  emit_.CreateStore(LoadCallField(offsetof(DirectCalls, fuel)), fuel_);
  host_state_ = LoadCallField(offsetof(DirectCalls, host_state));
  size_t most_roots = 0;
  for (const auto& [node, roots] : graph_.roots) most_roots = std::max(most_roots, roots.size());
  caller_roots_ = emit_.NewVariable(llvm::ArrayType::get(
      emit_.getInt64Ty(), (sizeof(runtime::CallerRoots) / sizeof(int64_t)) + most_roots));
}

Value* FunctionEmitter::NeedsHostBeforeCall() {
  Value* stack = emit_.CreatePtrToInt(arguments_, emit_.getInt64Ty());
  return emit_.CreateOr(
      emit_.CreateIsNeg(emit_.Read(fuel_)),
      emit_.CreateICmpULT(stack, LoadCallField(offsetof(DirectCalls, stack_limit))));
}

void FunctionEmitter::EmitCallCheck(const ir::Node& node, const ir::DirectCall& call) {
  if (graph_.probes.polls_always) emit_.CreateStore(emit_.getInt64(-1), fuel_);
  Value* depth =
      emit_.CreateAdd(LoadCallField(offsetof(DirectCalls, depth)), emit_.getInt64(call.frames));
  Value* is_too_deep = emit_.CreateICmpSGE(depth, LoadCallField(offsetof(DirectCalls, most_depth)));
  Value* needs_host = emit_.CreateOr(is_too_deep, NeedsHostBeforeCall());
  // The callee knows nothing of the kernels that have been put off, and the host runs them.
  if (may_have_batch_) needs_host = emit_.CreateOr(needs_host, emit_.Read(has_batch_));
  emit_.If(needs_host, [&] { Perform(node); }, /*rarely=*/true);
}

Value* FunctionEmitter::PushRoots(const ir::Values& roots) {
  Value* outer = LoadCallField(offsetof(DirectCalls, roots));
  Values words = {outer, emit_.getInt64(roots.size())};
  words.append(Get(roots));
  emit_.CreateStore(StoreSlots(words, caller_roots_), CallField(offsetof(DirectCalls, roots)));
  return outer;
}

void FunctionEmitter::EmitCall(const ir::Node& node, const ir::DirectCall& call) {
  const auto add_to = [&](size_t field, int64_t amount) {
    emit_.CreateStore(emit_.CreateAdd(LoadCallField(field), emit_.getInt64(amount)),
                      CallField(field));
  };
  // An exit in between pops nothing, since it is followed only by the exits of all the callers.
  const ir::Values& roots = graph_.roots.at(&node);
  Value* outer_roots = roots.empty() ? nullptr : PushRoots(roots);
  Value* needs_host = NeedsHostBeforeCall();
  emit_.CreateStore(ConsumeFuel(emit_.getInt64(tuning::kWorkOfDirectCall)),
                    CallField(offsetof(DirectCalls, fuel)));
  llvm::BasicBlock* by_host = emit_.NewBlock();
  llvm::BasicBlock* direct = emit_.NewBlock();
  llvm::BasicBlock* other_exit = emit_.NewBlock();
  llvm::BasicBlock* done = emit_.NewBlock();
  emit_.BranchRarely(needs_host, by_host, direct);

  // On each way, the results end up in the first output slots.
  emit_.SetInsertPoint(by_host);
  Perform(node);
  emit_.CreateStore(LoadCallField(offsetof(DirectCalls, fuel)), fuel_);
  StoreSlots(Get(node.results), outputs_);
  emit_.CreateBr(done);

  emit_.SetInsertPoint(direct);
  StoreSlots(Get(node.operands), emit_.SlotAt(outputs_, runtime::kSlotOfArguments));
  if (call.is_counted) add_to(offsetof(DirectCalls, count), 1);
  add_to(offsetof(DirectCalls, depth), call.frames);
  const llvm::FunctionCallee callee = emit_.module().getOrInsertFunction(
      DeclaredName(call.function), emit_.GetInsertBlock()->getParent()->getFunctionType());
  Value* outcome = emit_.CreateCall(callee, {context_, inputs_, outputs_});
  add_to(offsetof(DirectCalls, depth), -call.frames);
  emit_.CreateStore(emit_.CreateSub(emit_.getInt64(tuning::kWorkBetweenPolls),
                                    emit_.CreateExtractValue(outcome, 1)),
                    fuel_);
  Value* exit = emit_.CreateExtractValue(outcome, 0);
  Value* is_other = emit_.getTrue();
  for (const int simple : call.simple_returns)
    is_other = emit_.CreateAnd(is_other, emit_.CreateICmpNE(exit, emit_.getInt64(simple)));
  emit_.BranchRarely(is_other, other_exit, done);

  emit_.SetInsertPoint(other_exit);
  ConsumeFuel(CallOrLeave(
      "sf.finish_call",
      {emit_.getInt64(node.Get<ir::HostAttributes>().operation), exit, arguments_}, node));
  LoadSlots(node.results, arguments_);
  StoreSlots(Get(node.results), outputs_);
  emit_.CreateBr(done);

  emit_.SetInsertPoint(done);
  LoadSlots(node.results, outputs_);
  if (outer_roots != nullptr)
    emit_.CreateStore(outer_roots, CallField(offsetof(DirectCalls, roots)));
}

}  // namespace stillframe::codegen
