#include "codegen/llvm/function_emitter.h"

#include <algorithm>

#include "codegen/ir/functions.h"
#include "codegen/llvm/elementwise.h"
#include "codegen/llvm/pure_ops.h"
#include "runtime/call_context.h"
#include "runtime/direct_calls.h"
#include "runtime/kernels/launch.h"
#include "runtime/tuning.h"

namespace stillframe::codegen {

using ir::Node;
using ir::Op;
using llvm::Value;
using tuning::kWorkBetweenPolls;

namespace {

// Whether the node allocates a small, uncleared array of constant shape inside a loop, and so
// deserves reserved buffers. An allocation that may take over a dying buffer needs none.
bool IsSmallAndRepeated(const Node& node) {
  if (node.Get<ir::AllocateAttributes>().may_reuse || !node.operands[1]->Is(0) ||
      !std::ranges::all_of(node.operands, &ir::Value::is_constant))
    return false;
  int64_t elements = 1;
  for (const ir::Value* extent :
       absl::MakeConstSpan(node.operands).subspan(3, node.operands[2]->bits))
    elements = std::min(elements * std::min(extent->bits, tuning::kMostReservedElements + 1),
                        tuning::kMostReservedElements + 1);
  const Node* outer = &node;
  while (outer != nullptr && outer->op != Op::kLoop) outer = outer->parent->parent;
  return outer != nullptr && elements <= tuning::kMostReservedElements;
}

std::string ImportOfRoutine(const Node& call) {
  const auto [routine, dot] = call.Get<ir::RoutineAttributes>();
  switch (routine) {
    case ir::Routine::kVectorProduct:
      return "sf.vector_product." + std::string(Info(call.result()->dtype()).name);
    case ir::Routine::kCompress:
      return "sf.compress";
    case ir::Routine::kCoreLoop:
      return "sf.call_core_loop";
    case ir::Routine::kMatmul:
      break;
  }
  if (dot == runtime::DotKind::kNone) return "sf.matmul";
  return dot == runtime::DotKind::kInPlace ? "sf.numpy_matmul" : "sf.numpy_dot";
}

}  // namespace

llvm::Function* FunctionEmitter::Begin(const llvm::Twine& name, int integers,
                                       const ir::Region& code) {
  llvm::Type* integer = emit_.getInt64Ty();
  llvm::SmallVector<llvm::Type*> parameters(3, emit_.getPtrTy());
  parameters.append(integers, integer);
  llvm::Function* function =
      emit_.BeginFunction(name, llvm::StructType::get(integer, integer), parameters);
  context_ = function->getArg(0);
  inputs_ = function->getArg(1);
  outputs_ = function->getArg(2);
  fuel_ = emit_.Variable(emit_.getInt64(tuning::kWorkBetweenPolls));
  has_batch_ = emit_.Variable(emit_.getFalse());
  size_t most_operands = 0;
  Walk(code, [&](const Node* node) {
    most_operands =
        std::max({most_operands, SlotCount(node->operands) + 2, SlotCount(node->results)});
    if (node->CountsIterations() && counters_ == nullptr)
      counters_ = emit_.CallImport("sf.iteration_counters", emit_.getPtrTy(), {context_});
  });
  arguments_ = emit_.NewVariable(llvm::ArrayType::get(integer, most_operands));
  return function;
}

llvm::Function* FunctionEmitter::EmitFunction(int number, const ir::Region& body,
                                              SharedFastPaths& shared) {
  function_ = number;
  shared_ = &shared;
  llvm::Function* function = Begin("sf.function", 0, body);
  LoadSlots(graph_.body()->parameters, inputs_);
  reserves_buffers_ = graph_.is_hot && !emit_.unit().is_npu;
  Walk(body, [this](const Node* node) {
    reserves_buffers_ &= node->op != Op::kTape && node->op != Op::kShadow;
  });
  if (!graph_.direct_calls.empty()) {
    BeginCallee();
  } else if (graph_.has_fast_paths) {
    host_state_ = emit_.CallImport("sf.host_state", emit_.getInt64Ty(), {context_});
  }
  emits_timing_marks_ = graph_.probes.marks_locations && !emit_.unit().is_npu;
  if (emits_timing_marks_) EmitTimingMark(body.nodes.front()->location);
  EmitNodes(*graph_.body());
  return function;
}

Value* FunctionEmitter::Get(const ir::Value* value) {
  return value->is_constant() ? emit_.ConstantOf(value->dtype(), value->bits) : values_.at(value);
}

FunctionEmitter::Values FunctionEmitter::Get(absl::Span<ir::Value* const> values) {
  Values emitted;
  for (const ir::Value* value : values) emitted.push_back(Get(value));
  return emitted;
}

Value* FunctionEmitter::StoreSlots(llvm::ArrayRef<Value*> values, Value* slots) {
  int64_t slot = 0;
  for (Value* value : values) {
    emit_.StoreScalar(value, emit_.SlotAt(slots, slot));
    slot += value->getType() == emit_.TypeOf(DType::kComplex128) ? 2 : 1;
  }
  return slots;
}

void FunctionEmitter::LoadSlots(absl::Span<ir::Value* const> values, Value* slots) {
  int64_t slot = 0;
  for (const ir::Value* value : values) {
    Value* address = emit_.SlotAt(slots, slot);
    slot += SlotsOf(value->dtype());
    values_[value] = value->type.kind == ir::TypeKind::kScalar
                         ? emit_.LoadScalar(value->dtype(), address)
                         : emit_.CreateLoad(emit_.getPtrTy(), address);
  }
}

Value* FunctionEmitter::WorkDone() {
  return emit_.CreateSub(emit_.getInt64(tuning::kWorkBetweenPolls), emit_.Read(fuel_));
}

void FunctionEmitter::Return(Value* exit) {
  std::array<Value*, 2> outcome = {exit, WorkDone()};
  emit_.CreateAggregateRet(outcome.data(), outcome.size());
}

llvm::BasicBlock* FunctionEmitter::EdgeTo(const ir::Exit& exit) {
  llvm::PHINode*& exit_id = snapshots_[exit.snapshot];
  if (exit_id == nullptr) {
    const Emitter::InsertPointGuard guard(emit_);
    emit_.SetInsertPoint(emit_.NewBlock());
    exit_id = emit_.CreatePHI(emit_.getInt64Ty(), 2);
    StoreSlots(Get(exit.snapshot->values), outputs_);
    Return(exit_id);
  }
  exit_id->addIncoming(emit_.getInt64(exit.id), emit_.GetInsertBlock());
  return exit_id->getParent();
}

void FunctionEmitter::LeaveIf(Value* condition, const Node& node) {
  llvm::BasicBlock* next = emit_.NewBlock();
  emit_.BranchRarely(condition, EdgeTo(*node.exit), next);
  emit_.SetInsertPoint(next);
}

Value* FunctionEmitter::CallOrLeave(const std::string& name, Values arguments, const Node& node) {
  arguments.insert(arguments.begin(), context_);
  Value* result = emit_.CallImport(name, emit_.getInt64Ty(), arguments);
  if (node.exit != nullptr) LeaveIf(emit_.CreateIsNeg(result), node);
  return result;
}

Value* FunctionEmitter::ConsumeFuel(Value* work) {
  Value* rest = emit_.CreateSub(emit_.Read(fuel_), work);
  emit_.CreateStore(rest, fuel_);
  return rest;
}

void FunctionEmitter::EmitLaunch(const Node& node) {
  Values operands = Get(node.operands);
  Value*& output = operands[node.kernel->rank];
  if (!node.results.empty()) output = emit_.NewVariable(emit_.getInt128Ty());
  const auto [function, info] = kernels_.Find(emit_, *node.kernel, NameAt("kernel", node));
  StoreSlots(operands, arguments_);
  if (emit_.unit().is_npu) {
    ConsumeFuel(
        CallOrLeave("sf.launch", {function, info, arguments_, emit_.getInt64(node.site)}, node));
  } else {
    LaunchOnCpu(node, {function, info}, operands);
  }
  if (!node.results.empty())
    values_[node.result()] = emit_.LoadScalar(node.result()->dtype(), output);
}

void FunctionEmitter::LaunchOnCpu(const Node& node, KernelTable::Entry kernel,
                                  const Values& operands) {
  const auto [function, info] = kernel;
  llvm::BasicBlock* done = emit_.NewBlock();
  if (node.kernel->ShowsErrorsInResult() || node.kernel->OnlyComputes()) {
    // A small kernel is called directly. It needs nothing from the runtime, and reading the flags
    // would take as long as the kernel does. If its result shows an error, it is launched again.
    llvm::BasicBlock* in_full = emit_.NewBlock();
    Value* work = emit_.getInt64(node.kernel->Cost());
    for (int loop = 0; loop < node.kernel->rank; ++loop)
      work = emit_.CreateMul(work, operands[loop]);
    emit_.GoOnIf(
        emit_.CreateAnd(emit_.CreateICmpULT(
                            work, emit_.getInt64(node.results.empty() ? tuning::kWorkOfSmallKernel
                                                                      : tuning::kWorkPerThread)),
                        emit_.CreateNot(emit_.Read(has_batch_))),
        in_full);
    emit_.CreateCall(
        function, {arguments_, emit_.getInt64(0), llvm::Constant::getNullValue(emit_.getPtrTy())});
    ConsumeFuel(emit_.CreateAdd(work, emit_.getInt64(tuning::kWorkOfLaunch)));
    const DType dtype = node.kernel->arrays[0].dtype;
    emit_.CreateCondBr(node.kernel->PossibleErrors() == 0
                           ? emit_.getTrue()
                           : EmitElementwise(emit_, Op::kIsFinite, dtype, DType::kBool,
                                             emit_.LoadScalar(dtype, operands[node.kernel->rank])),
                       done, in_full);
    emit_.SetInsertPoint(in_full);
  }
  Value* launched =
      emit_.CallImport("sf.launch", llvm::StructType::get(emit_.getInt64Ty(), emit_.getInt64Ty()),
                       {context_, function, info, arguments_, emit_.getInt64(node.site)});
  Value* work = emit_.CreateExtractValue(launched, 0);
  LeaveIf(emit_.CreateIsNeg(work), node);
  ConsumeFuel(work);
  emit_.CreateStore(emit_.CreateIsNotNull(emit_.CreateExtractValue(launched, 1)), has_batch_);
  emit_.CreateBr(done);
  emit_.SetInsertPoint(done);
  may_have_batch_ |= !node.kernel->gives_scalar;
}

// Emits an allocation that has two reserved buffers, and takes an idle one without a call. They
// alternate, since the array from the previous iteration may still be live.
void FunctionEmitter::EmitReserved(const Node& node) {
  llvm::Type* pointer = emit_.getPtrTy();
  const std::array pair = {emit_.NewVariable(pointer), emit_.NewVariable(pointer)};
  for (llvm::AllocaInst* place : pair)
    llvm::IRBuilder<>(place->getNextNode())
        .CreateStore(llvm::Constant::getNullValue(pointer), place);
  Value* buffer = emit_.Read(pair[1]);
  emit_.CreateStore(emit_.Read(pair[0]), pair[1]);
  emit_.CreateStore(buffer, pair[0]);
  llvm::AllocaInst* result = emit_.Variable(buffer);
  llvm::BasicBlock* busy = emit_.NewBlock();
  llvm::BasicBlock* done = emit_.NewBlock();
  emit_.GoOnIf(emit_.CreateIsNotNull(buffer), busy);
  Value* references =
      emit_.CreatePtrAdd(buffer, emit_.getInt64(offsetof(runtime::Buffer, references)));
  emit_.GoOnIf(emit_.CreateAnd(emit_.CreateIsNull(emit_.LoadScalar(DType::kInt64, references)),
                               emit_.CreateIsNotNull(emit_.CreateLoad(pointer, buffer))),
               busy);
  emit_.StoreScalar(emit_.getInt64(1), references);
  emit_.CreateBr(done);
  emit_.SetInsertPoint(busy);
  Value* made = emit_.CallImport("sf.allocate_reserved", pointer,
                                 {context_, StoreSlots(Get(node.operands), arguments_), pair[0]});
  LeaveIf(emit_.CreateIsNull(made), node);
  emit_.CreateStore(made, result);
  emit_.CreateBr(done);
  emit_.SetInsertPoint(done);
  values_[node.result()] = emit_.Read(result);
}

void FunctionEmitter::EmitAllocate(const Node& node) {
  if (reserves_buffers_ && IsSmallAndRepeated(node)) return EmitReserved(node);
  Values operands = Get(node.operands);
  Value* dying = node.Get<ir::AllocateAttributes>().may_reuse
                     ? operands.pop_back_val()
                     : llvm::Constant::getNullValue(emit_.getPtrTy());
  Value* buffer = emit_.CallImport("sf.allocate", emit_.getPtrTy(),
                                   {context_, StoreSlots(operands, arguments_), dying});
  LeaveIf(emit_.CreateIsNull(buffer), node);
  if (node.operands[1]->Is(1)) {  // Clearing the array costs about one unit of work for each byte.
    ConsumeFuel(emit_.LoadScalar(
        DType::kInt64,
        emit_.CreatePtrAdd(buffer, emit_.getInt64(offsetof(runtime::Buffer, capacity)))));
  }
  values_[node.result()] = buffer;
}

void FunctionEmitter::EmitAccess(const Node& node) {
  const bool stores = node.op == Op::kStore;
  const DType dtype = (stores ? node.operands[1] : node.result())->dtype();
  Value* address = Get(node.operands[0]);
  const auto flush_batch = [&] {
    Value* is_left = emit_.CallImport(
        "sf.settle", emit_.getInt64Ty(),
        {context_, address, emit_.getInt64(SizeOf(dtype)), emit_.getInt64(stores ? 1 : 0)});
    emit_.CreateStore(emit_.CreateIsNotNull(is_left), has_batch_);
  };
  if (may_have_batch_) emit_.If(emit_.Read(has_batch_), flush_batch, /*rarely=*/true);
  if (stores) return emit_.StoreScalar(Get(node.operands[1]), address);
  values_[node.result()] = emit_.LoadScalar(dtype, address);
}

void FunctionEmitter::EmitTape(const Node& node) {
  using runtime::TapeAction;
  const TapeAction action = node.Get<ir::TapeAttributes>().action;
  if (action != TapeAction::kPush && action != TapeAction::kPop) {
    Value* answer = emit_.CallImport(
        "sf.tape", emit_.getInt64Ty(),
        {context_, emit_.getInt64(static_cast<int64_t>(action)), Get(node.operands[0])});
    values_[node.result()] = answer;
    return;
  }
  const ir::Values& values = action == TapeAction::kPush ? node.operands : node.results;
  const auto is_buffer = [](const ir::Value* value) {
    return value->type.kind == ir::TypeKind::kBuffer;
  };
  ir::Values record;
  std::ranges::copy_if(values, std::back_inserter(record), is_buffer);
  Value* buffers = emit_.getInt64(record.size());
  std::ranges::remove_copy_if(values, std::back_inserter(record), is_buffer);
  Value* count = emit_.getInt64(SlotCount(record));
  if (action == TapeAction::kPush) {
    CallOrLeave("sf.tape_push", {StoreSlots(Get(record), arguments_), count, buffers}, node);
  } else {
    emit_.CallImport("sf.tape_pop", emit_.getVoidTy(), {context_, arguments_, count});
    LoadSlots(record, arguments_);
  }
}

void FunctionEmitter::EmitReport(const Node& node) {
  if (node.op == Op::kReportIf) {
    const Values what = {emit_.getInt64(node.site),
                         emit_.getInt64(node.Get<ir::ReportIfAttributes>().errors)};
    return emit_.If(
        Get(node.operands[0]), [&] { ConsumeFuel(CallOrLeave("sf.note_errors", what, node)); },
        /*rarely=*/true);
  }
  Value* finite = EmitElementwise(emit_, Op::kIsFinite, node.operands[2]->dtype(), DType::kBool,
                                  Get(node.operands[2]));
  const auto report = [&] {
    Value* work = NoteResult(emit_, context_, node, Get(node.operands));
    LeaveIf(emit_.CreateIsNeg(work), node);
    ConsumeFuel(work);
  };
  emit_.If(emit_.CreateNot(finite), report, /*rarely=*/true);
}

void FunctionEmitter::EmitPoll(const Node& node) {
  const auto poll = [&] {
    emit_.CreateStore(emit_.getInt64(tuning::kWorkBetweenPolls), fuel_);
    if (const auto roots = graph_.roots.find(&node); roots != graph_.roots.end()) {
      emit_.CallImport("sf.tidy", emit_.getVoidTy(),
                       {context_, StoreSlots(Get(roots->second), outputs_),
                        emit_.getInt64(roots->second.size())});
    }
    Value* keeps_work = emit_.getInt64(node.exit->kind == ir::ExitKind::kPoll ? 1 : 0);
    ConsumeFuel(CallOrLeave("sf.poll", {keeps_work}, node));
  };
  if (graph_.probes.polls_always) return poll();
  emit_.If(emit_.CreateIsNeg(ConsumeFuel(emit_.getInt64(tuning::kWorkOfIteration))), poll,
           /*rarely=*/true);
}

void FunctionEmitter::CountIterations(const Node* poll, Value* count) {
  if (poll == nullptr || !poll->CountsIterations()) return;
  Value* counter = emit_.SlotAt(counters_, poll->Get<ir::PollAttributes>().counter);
  emit_.CreateStore(emit_.CreateAdd(emit_.CreateLoad(emit_.getInt64Ty(), counter), count), counter);
}

llvm::BasicBlock* FunctionEmitter::NewLabel(const Node& node, const ir::Values& parameters) {
  const Emitter::InsertPointGuard guard(emit_);
  Label& label = labels_[&node] = {emit_.NewBlock(), {}};
  emit_.SetInsertPoint(label.block);
  for (const ir::Value* parameter : parameters)
    values_[parameter] =
        label.parameters.emplace_back(emit_.CreatePHI(TypeOf(emit_, parameter), 2));
  return label.block;
}

void FunctionEmitter::Jump(const Node* target, llvm::ArrayRef<Value*> operands) {
  const Label& label = labels_.at(target);
  for (size_t i = 0; i < operands.size(); ++i)
    label.parameters[i]->addIncoming(operands[i], emit_.GetInsertBlock());
  emit_.CreateBr(label.block);
}

void FunctionEmitter::EmitIf(const Node& node) {
  if (const int tested = FunctionTestedBy(node); tested != 0)
    return EmitNodes(*node.regions[tested == function_ ? 0 : 1]);
  const std::array blocks = {emit_.NewBlock(), emit_.NewBlock()};
  if (!node.Get<ir::IfAttributes>().is_else_rare) {
    emit_.CreateCondBr(Get(node.operands[0]), blocks[0], blocks[1]);
  } else {
    emit_.BranchRarely(emit_.CreateNot(Get(node.operands[0])), blocks[1], blocks[0]);
  }
  for (size_t side = 0; side < blocks.size(); ++side) {
    emit_.SetInsertPoint(blocks[side]);
    EmitNodes(*node.regions[side]);
  }
}

void FunctionEmitter::EmitNode(Node& node) {
  switch (node.op) {
    case Op::kCheck:
      return LeaveIf(emit_.CreateNot(Get(node.operands[0])), node);
    case Op::kCheckNoWarning:
      return LeaveIf(
          emit_.CreateIsNotNull(emit_.CallImport("sf.has_warning", emit_.getInt64Ty(), {context_})),
          node);
    case Op::kReportIf:
    case Op::kReportResult:
      return EmitReport(node);
    case Op::kPoll:
      CountIterations(&node, emit_.getInt64(1));
      return EmitPoll(node);
    case Op::kHost:
      return EmitHost(node);
    case Op::kIsFunction:
      return;
    case Op::kArguments:
      return LoadSlots(node.results, emit_.SlotAt(outputs_, runtime::kSlotOfArguments));
    case Op::kLoad:
    case Op::kStore:
      return EmitAccess(node);
    case Op::kTape:
      return EmitTape(node);
    case Op::kShadow: {
      Value* shadow =
          emit_.CallImport("sf.shadow", emit_.getPtrTy(), {context_, Get(node.operands[0])});
      values_[node.result()] = shadow;
      return LeaveIf(emit_.CreateIsNull(shadow), node);
    }
    case Op::kAllocate:
      return EmitAllocate(node);
    case Op::kLaunch:
      return EmitLaunch(node);
    case Op::kConsumeFuel:
      ConsumeFuel(Get(node.operands[0]));
      return;
    case Op::kCallRoutine:
      ConsumeFuel(CallOrLeave(
          ImportOfRoutine(node),
          {StoreSlots(Get(node.operands), arguments_), emit_.getInt64(node.site)}, node));
      if (!node.results.empty())
        values_[node.result()] = emit_.LoadScalar(node.result()->dtype(), arguments_);
      return;
    case Op::kRetain:
    case Op::kRelease:
      emit_.CallImport(node.op == Op::kRetain ? "sf.retain" : "sf.release", emit_.getVoidTy(),
                       Get(node.operands));
      return;
    case Op::kParallelFor:
      parallel_mark_ = &node;
      return;
    case Op::kVectorize:
      vector_mark_ = &node;
      return;
    case Op::kBlock: {
      llvm::BasicBlock* after = NewLabel(node, node.results);
      EmitNodes(*node.regions[0]);
      return emit_.SetInsertPoint(after);
    }
    case Op::kLoop:
      return EmitLoop(node);
    case Op::kIf:
      return EmitIf(node);
    case Op::kExit:
      emit_.CreateBr(EdgeTo(*node.exit));
      return;
    case Op::kBreak:
    case Op::kContinue:
      return Jump(node.target, Get(node.operands));
    case Op::kData:
    case Op::kOffset:
    case Op::kDistance:
    SF_CASES(SF_ELEMENTWISE_OPS)
    SF_CASES(SF_SCALAR_OPS) {
      Value* result = EmitPure(emit_, node, Get(node.operands));
      values_[node.result()] = result;
      return;
    }
    case Op::kView:
    case Op::kReshape:
    case Op::kRestride:
    case Op::kStride:
    case Op::kOverlaps:
    case Op::kCompress:
    case Op::kCallCoreLoop:
    case Op::kNew:
    case Op::kReduce:
    case Op::kMatmul:
    case Op::kGetElement:
    case Op::kSetElement:
    case Op::kAssign:
      llvm::report_fatal_error("an array operation has not been lowered");
  }
}

void FunctionEmitter::EmitNodes(const ir::Region& region) {
  for (Node* node : region.nodes) {
    if (emits_timing_marks_) {
      EmitTimedNode(*node);
    } else {
      EmitNode(*node);
    }
  }
}

}  // namespace stillframe::codegen
