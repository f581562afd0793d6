// Emits the loops of `FunctionEmitter`.
//
// An ordinary loop is translated node by node. A loop that follows a `kVectorize` or a
// `kParallelFor` has a known number of iterations, which run in vectors or on threads. Its head
// then runs once more, to compute the values with which control leaves the loop.
#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "codegen/llvm/function_emitter.h"
#include "codegen/llvm/pure_ops.h"
#include "codegen/llvm/vector_loop.h"
#include "runtime/threads/parallel_for.h"
#include "runtime/tuning.h"

namespace stillframe::codegen {
namespace {

using ir::CountedLoop;
using ir::Node;
using ir::Op;
using llvm::Value;

bool Holds(const Node& loop, std::initializer_list<Op> ops) {
  bool found = false;
  Walk(*loop.regions[0],
       [&](const Node* node) { found |= std::ranges::count(ops, node->op) != 0; });
  return found;
}

// Visits the whole loop, except for the code that runs after the last iteration.
void WalkIterations(const CountedLoop& counted, absl::FunctionRef<void(const Node*)> visit) {
  std::ranges::for_each(counted.loop->regions[0]->nodes, visit);
  Walk(*counted.body(), visit);
}

}  // namespace

void FunctionEmitter::EmitLoop(Node& loop) {
  const Node* parallel_mark = std::exchange(parallel_mark_, nullptr);
  const Node* vector_mark = std::exchange(vector_mark_, nullptr);
  // If the loop launches no kernels, flushing the batch before it saves a test at each access.
  const bool may_have_batch = may_have_batch_;
  if (Holds(loop, {Op::kLaunch}) && !emit_.unit().is_npu) {
    may_have_batch_ = true;
  } else if (may_have_batch && Holds(loop, {Op::kLoad, Op::kStore})) {
    const auto flush = [&] { emit_.CallImport("sf.flush", emit_.getVoidTy(), {context_}); };
    emit_.If(emit_.Read(has_batch_), flush, /*rarely=*/true);
    emit_.CreateStore(emit_.getFalse(), has_batch_);
    may_have_batch_ = false;
  }

  const std::optional<CountedLoop> counted =
      parallel_mark != nullptr || vector_mark != nullptr ? CountedLoop::Of(&loop) : std::nullopt;
  if (!counted.has_value() || !VectorLoop::Suits(*counted, emit_.unit())) vector_mark = nullptr;
  if (counted.has_value() && (parallel_mark != nullptr || vector_mark != nullptr)) {
    // The head is about to be emitted twice, so the two copies cannot share the code of exits.
    auto snapshots = std::exchange(snapshots_, {});
    const Values last = parallel_mark != nullptr
                            ? EmitParallelFor(*counted, *parallel_mark, vector_mark)
                            : EmitIterations(*counted, vector_mark, emit_.getInt64(0),
                                             Get(vector_mark->operands[0]));
    snapshots_ = std::move(snapshots);
    for (size_t i = 0; i < last.size(); ++i) values_[counted->parameters()[i]] = last[i];
    EmitHead(*counted);
    EmitNodes(*counted->test->regions[1]);
  } else {
    const Values start = Get(loop.operands);
    llvm::BasicBlock* head = NewLabel(loop, loop.regions[0]->parameters);
    Jump(&loop, start);
    emit_.SetInsertPoint(head);
    EmitNodes(*loop.regions[0]);
  }
  may_have_batch_ |= may_have_batch;
}

void FunctionEmitter::EmitHead(const CountedLoop& counted) {
  for (Node* node : counted.loop->regions[0]->nodes) {
    if (node != counted.poll && node != counted.test) EmitNode(*node);
  }
}

// Returns the loop's parameters with the counters advanced by that many iterations. The other
// parameters have their initial values.
FunctionEmitter::Values FunctionEmitter::After(const CountedLoop& counted, Value* iterations) {
  Values values = Get(counted.loop->operands);
  for (size_t i = 0; i < values.size(); ++i) {
    if (counted.steps[i].has_value())
      values[i] = emit_.CreateAdd(values[i],
                                  emit_.CreateMul(iterations, emit_.getInt64(*counted.steps[i])));
  }
  return values;
}

// Emits the iterations [begin, end), and returns the parameters after the last. When the vector
// code gives up, scalar code runs a vector's worth of iterations before it is tried again.
FunctionEmitter::Values FunctionEmitter::EmitIterations(const CountedLoop& counted,
                                                        const Node* vector_mark, Value* begin,
                                                        Value* end) {
  const auto outer = [this](const ir::Value* value) { return Get(value); };
  std::optional<VectorLoop> vectors;
  if (vector_mark != nullptr) vectors.emplace(emit_, counted, *vector_mark, outer, context_, fuel_);
  llvm::AllocaInst* iteration = emit_.Variable(begin);
  llvm::AllocaInst* next_try =
      emit_.Variable(vectors ? emit_.CreateSelect(vectors->MayRun(), begin, end) : end);
  llvm::SmallVector<llvm::AllocaInst*> carried;
  for (Value* first : Get(counted.loop->operands)) carried.push_back(emit_.Variable(first));
  const auto parameters_at = [&](Value* iterations) {
    Values values = After(counted, iterations);
    for (size_t i = 0; i < values.size(); ++i) {
      if (!counted.steps[i].has_value()) values[i] = emit_.Read(carried[i]);
    }
    return values;
  };
  const auto carry = [&](llvm::ArrayRef<Value*> values, Value* iterations) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (!counted.steps[i].has_value()) emit_.CreateStore(values[i], carried[i]);
    }
    emit_.CreateStore(emit_.CreateAdd(emit_.Read(iteration), iterations), iteration);
    CountIterations(counted.poll, iterations);
  };
  const auto left = [&] { return emit_.CreateSub(end, emit_.Read(iteration)); };

  llvm::BasicBlock* next = NewLabel(*counted.loop, counted.parameters());
  llvm::BasicBlock* head = emit_.NewBlock();
  llvm::BasicBlock* single = emit_.NewBlock();
  llvm::BasicBlock* done = emit_.NewBlock();
  emit_.CreateBr(head);
  emit_.SetInsertPoint(next);
  const auto& passed = labels_.at(counted.loop).parameters;
  carry(Values(passed.begin(), passed.end()), emit_.getInt64(1));
  emit_.CreateBr(head);

  emit_.SetInsertPoint(head);
  const Values parameters = parameters_at(emit_.Read(iteration));
  for (size_t i = 0; i < parameters.size(); ++i) values_[counted.parameters()[i]] = parameters[i];
  if (counted.poll != nullptr) EmitPoll(*counted.poll);
  emit_.GoOnIf(emit_.CreateICmpSLT(emit_.Read(iteration), end), done);
  if (vectors.has_value()) {
    const auto has_enough = [&] {
      return emit_.CreateICmpSGE(left(), emit_.getInt64(vectors->least_iterations()));
    };
    emit_.GoOnIf(emit_.CreateAnd(emit_.CreateICmpSGE(emit_.Read(iteration), emit_.Read(next_try)),
                                 has_enough()),
                 single);
    llvm::BasicBlock* again = emit_.NewBlock();
    llvm::BasicBlock* give_up = emit_.NewBlock();
    emit_.CreateBr(again);
    emit_.SetInsertPoint(again);
    Value* count = vectors->CountFor(left());
    carry(vectors->Emit(parameters_at(emit_.Read(iteration)), count, give_up), count);
    if (counted.poll != nullptr)
      emit_.GoOnIf(emit_.CreateIsNotNeg(ConsumeFuel(emit_.getInt64(tuning::kWorkOfIteration))),
                   head);
    emit_.CreateCondBr(has_enough(), again, head);
    emit_.SetInsertPoint(give_up);
    emit_.CreateStore(emit_.CreateAdd(emit_.Read(iteration), emit_.getInt64(vectors->lanes())),
                      next_try);
    emit_.CreateBr(head);
  } else {
    emit_.CreateBr(single);
  }
  emit_.SetInsertPoint(single);
  EmitHead(counted);
  EmitNodes(*counted.body());
  emit_.SetInsertPoint(done);
  return parameters;
}

// Emits the loop as a `runtime::LoopFunction`, so that each thread can run a range of iterations.
llvm::Function* FunctionEmitter::EmitLoopFunction(const CountedLoop& counted,
                                                  const Node* vector_mark,
                                                  absl::Span<ir::Value* const> captured) {
  llvm::Function* function = Begin(NameAt("loop", *counted.loop), 3, *counted.loop->regions[0]);
  LoadSlots(captured, function->getArg(1));
  ConsumeFuel(function->getArg(5));
  may_have_batch_ = Holds(*counted.loop, {Op::kLaunch});
  EmitIterations(counted, vector_mark, function->getArg(3), function->getArg(4));
  Return(emit_.getInt64(runtime::kNoExit));
  return function;
}

FunctionEmitter::Values FunctionEmitter::EmitParallelFor(const CountedLoop& counted,
                                                         const Node& mark,
                                                         const Node* vector_mark) {
  std::vector<ir::Value*> captured;
  absl::flat_hash_set<const ir::Value*> seen;
  const auto capture = [&](ir::Value* value) {
    if (!value->is_constant() && !counted.Defines(value) && seen.insert(value).second)
      captured.push_back(value);
  };
  size_t output_count = 0;
  std::ranges::for_each(counted.loop->operands, capture);
  if (vector_mark != nullptr) capture(vector_mark->operands[1]);
  WalkIterations(counted, [&](const Node* node) {
    std::ranges::for_each(node->operands, capture);
    if (node->exit == nullptr) return;
    std::ranges::for_each(node->exit->snapshot->values, capture);
    output_count = std::max(output_count, SlotCount(node->exit->snapshot->values));
  });
  llvm::Function* body = FunctionEmitter(emit_.module(), emit_.unit(), kernels_, graph_)
                             .EmitLoopFunction(counted, vector_mark, captured);

  const int granule =
      vector_mark != nullptr ? VectorLoop::LanesFor(counted, *vector_mark, emit_.unit()) : 1;
  Values description = {emit_.getInt64(granule), emit_.getInt64(output_count)};
  description.append(Get(mark.operands));
  Value* slots = emit_.NewVariable(llvm::ArrayType::get(emit_.getInt64Ty(), SlotCount(captured)));
  Value* outcome = emit_.CallImport("sf.share_loop", body->getReturnType(),
                                    {context_, body, StoreSlots(Get(captured), slots), outputs_,
                                     StoreSlots(description, arguments_), WorkDone()});
  emit_.CreateStore(emit_.CreateSub(emit_.getInt64(tuning::kWorkBetweenPolls),
                                    emit_.CreateExtractValue(outcome, 1)),
                    fuel_);
  llvm::BasicBlock* leaves = emit_.NewBlock();
  emit_.GoOnIf(emit_.CreateIsNeg(emit_.CreateExtractValue(outcome, 0)), leaves);
  llvm::IRBuilder<>(leaves).CreateRet(outcome);
  return After(counted, Get(mark.operands[0]));
}

}  // namespace stillframe::codegen
