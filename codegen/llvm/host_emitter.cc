// Emits `kHost` nodes, which ask the host to carry out one of its own operations.
//
// A call of the host is slow, so the node's fast paths (see ir/fast_path.h) are emitted in line and
// tried in turn. The host is called only if they all decline.
#include "codegen/llvm/function_emitter.h"

namespace stillframe::codegen {
namespace {

using llvm::Value;

class FastPathEmitter {
 public:
  FastPathEmitter(Emitter& emit, llvm::ArrayRef<Value*> operands, Value* state)
      : emit_(emit), operands_(operands), state_(state), declined_(emit.NewBlock()) {}

  llvm::BasicBlock* declined() const { return declined_; }

  // Returns the result as a value of `type`. If `type` is null, there is no result.
  Value* Emit(const ir::FastPath& fast_path, llvm::Type* type) {
    for (const ir::FastPath::Step& step : fast_path.steps) values_.push_back(EmitStep(step));
    for (const ir::FastPath::Step& step : fast_path.stores) EmitStep(step);
    if (type == nullptr) return nullptr;
    return emit_.CreateBitCast(
        emit_.CreateZExtOrTrunc(values_[fast_path.result],
                                emit_.getIntNTy(type->getPrimitiveSizeInBits())),
        type);
  }

 private:
  Value* Wide(Value* value) { return emit_.CreateZExt(value, emit_.getInt64Ty()); }
  Value* Truth(Value* value) {
    return value->getType()->isIntegerTy(1) ? value : emit_.CreateIsNotNull(value);
  }
  Value* Address(const ir::FastPath::Step& step) {
    return emit_.CreateIntToPtr(values_[step.operands[0]], emit_.getPtrTy());
  }

  Value* EmitStep(const ir::FastPath::Step& step) {
    using enum ir::FastPath::Kind;
    const auto at = [&](int index) { return values_[step.operands[index]]; };
    const auto wide = [&](int index) { return Wide(at(index)); };
    const auto logic = [&](llvm::Instruction::BinaryOps op) {
      return at(0)->getType() == at(1)->getType() ? emit_.CreateBinOp(op, at(0), at(1))
                                                  : emit_.CreateBinOp(op, wide(0), wide(1));
    };
    switch (step.kind) {
      case kConstant:
        return emit_.getInt64(step.immediate);
      case kOperand: {
        Value* operand = operands_[step.immediate];
        return Wide(operand->getType()->isFloatingPointTy() ? emit_.BitsOf(operand) : operand);
      }
      case kIsNumber:
        return emit_.CreateFCmpORD(operands_[step.immediate], operands_[step.immediate]);
      case kState:
        return state_;
      case kAdd:
        return emit_.CreateAdd(wide(0), wide(1));
      case kMultiply:
        return emit_.CreateMul(wide(0), wide(1));
      case kAnd:
        return logic(llvm::Instruction::And);
      case kOr:
        return logic(llvm::Instruction::Or);
      case kXor:
        return logic(llvm::Instruction::Xor);
      case kShiftRight:
        return emit_.CreateLShr(wide(0), wide(1));
      case kEqual:
        return emit_.CreateICmpEQ(wide(0), wide(1));
      case kLess:
        return emit_.CreateICmpSLT(wide(0), wide(1));
      case kBelow:
        return emit_.CreateICmpULT(wide(0), wide(1));
      case kSelect:
        return emit_.CreateSelect(Truth(at(0)), wide(1), wide(2));
      case kLoad:
        return emit_.CreateIntCast(emit_.CreateAlignedLoad(emit_.getIntNTy(8 * step.immediate),
                                                           Address(step), llvm::Align(1)),
                                   emit_.getInt64Ty(), /*isSigned=*/step.immediate == 4);
      case kStore:
        return emit_.CreateAlignedStore(
            emit_.CreateTrunc(wide(1), emit_.getIntNTy(8 * step.immediate)), Address(step),
            llvm::Align(1));
      case kRequire: {
        llvm::BasicBlock* next = emit_.NewBlock();
        emit_.BranchRarely(emit_.CreateNot(Truth(at(0))), declined_, next);
        emit_.SetInsertPoint(next);
      }
    }
    return nullptr;
  }

  Emitter& emit_;
  llvm::ArrayRef<Value*> operands_;
  Value* state_;
  llvm::BasicBlock* declined_;
  std::vector<Value*> values_;
};

}  // namespace

void FunctionEmitter::Perform(const ir::Node& node) {
  ConsumeFuel(CallOrLeave("sf.perform",
                          {emit_.getInt64(node.Get<ir::HostAttributes>().operation),
                           StoreSlots(Get(node.operands), arguments_)},
                          node));
  LoadSlots(node.results, arguments_);
}

void FunctionEmitter::EmitHost(const ir::Node& node) {
  if (const auto call = graph_.direct_calls.find(&node); call != graph_.direct_calls.end())
    return call->second.is_check ? EmitCallCheck(node, call->second) : EmitCall(node, call->second);
  if (node.fast_paths.empty()) return Perform(node);

  const Values operands = Get(node.operands);
  llvm::Type* type = node.results.empty() ? nullptr : emit_.TypeOf(node.result()->dtype());
  llvm::AllocaInst* result = type != nullptr ? emit_.NewVariable(type) : nullptr;
  llvm::BasicBlock* done = emit_.NewBlock();
  const auto finish = [&](Value* value) {
    if (result != nullptr) emit_.CreateStore(value, result);
    emit_.CreateBr(done);
  };
  for (const ir::FastPath& fast_path : node.fast_paths) {
    FastPathEmitter emitter(emit_, operands, host_state_);
    Value* value = emitter.Emit(fast_path, type);
    if (fast_path.work > 0) ConsumeFuel(emit_.getInt64(fast_path.work));
    finish(value);
    emit_.SetInsertPoint(emitter.declined());
  }
  Perform(node);
  finish(result != nullptr ? Get(node.result()) : nullptr);
  emit_.SetInsertPoint(done);
  if (result != nullptr) values_[node.result()] = emit_.Read(result);
}

}  // namespace stillframe::codegen
