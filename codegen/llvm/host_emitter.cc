// Emits `kHost` nodes, which ask the host to carry out one of its own operations.
//
// A call of the host is slow, so the node's fast paths are tried first; see fast_path_emitter.h.
#include "codegen/llvm/function_emitter.h"

namespace stillframe::codegen {

using llvm::Value;

void FunctionEmitter::Perform(const ir::Node& node) {
  ConsumeFuel(CallOrLeave("sf.perform",
                          {emit_.getInt64(node.Get<ir::HostAttributes>().operation),
                           StoreSlots(Get(node.operands), arguments_)},
                          node));
  LoadSlots(node.results, arguments_);
}

void FunctionEmitter::PerformOutOfLine(const ir::Node& node) {
  if (node.inline_fast_paths == std::ssize(node.fast_paths)) return Perform(node);
  const Values operands = Get(node.operands);
  const auto [work, result] =
      shared_->Call(emit_, context_, node.Get<ir::HostAttributes>().operation,
                    {node.fast_paths.begin() + node.inline_fast_paths, node.fast_paths.end()},
                    {host_state_, operands,
                     node.results.empty() ? nullptr : emit_.TypeOf(node.result()->dtype())});
  LeaveIf(emit_.CreateIsNeg(work), node);
  ConsumeFuel(work);
  if (result != nullptr) values_[node.result()] = result;
}

void FunctionEmitter::EmitHost(const ir::Node& node) {
  if (const auto call = graph_.direct_calls.find(&node); call != graph_.direct_calls.end())
    return call->second.is_check ? EmitCallCheck(node, call->second) : EmitCall(node, call->second);
  if (node.inline_fast_paths == 0) return PerformOutOfLine(node);

  const Values operands = Get(node.operands);
  llvm::Type* type = node.results.empty() ? nullptr : emit_.TypeOf(node.result()->dtype());
  llvm::AllocaInst* result = type != nullptr ? emit_.NewVariable(type) : nullptr;
  llvm::BasicBlock* done = emit_.NewBlock();
  const auto finish = [&](Value* value, int64_t work) {
    if (work > 0) ConsumeFuel(emit_.getInt64(work));
    if (result != nullptr) emit_.CreateStore(value, result);
    emit_.CreateBr(done);
  };
  if (EmitFastPaths(emit_, llvm::ArrayRef(node.fast_paths).take_front(node.inline_fast_paths),
                    {host_state_, operands, type}, finish)) {
    PerformOutOfLine(node);
    finish(result != nullptr ? Get(node.result()) : nullptr, 0);
  }
  emit_.SetInsertPoint(done);
  if (result != nullptr) values_[node.result()] = emit_.Read(result);
}

}  // namespace stillframe::codegen
