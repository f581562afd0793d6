#include "codegen/llvm/vector_loop.h"

#include "codegen/llvm/elementwise.h"
#include "codegen/llvm/pure_ops.h"
#include "runtime/call_context.h"
#include "runtime/tuning.h"

namespace stillframe::codegen {
namespace {

using ir::Node;
using ir::Op;
using ir::Spread;
using llvm::Value;

// If the terms and the sum are within these bounds, adding one vector cannot overflow.
constexpr int64_t kLargestTerm = int64_t{1} << 48;
constexpr int64_t kLargestSum = int64_t{1} << 62;

bool AssumesNoStoppingErrors(const Node& node) {
  return node.op == Op::kReportIf && (node.Get<ir::ReportIfAttributes>().errors & kMayOccur) != 0;
}

}  // namespace

// Vectors of less than 256 bits have no useful masks. The addresses are analysed again, since
// lowering may have folded an index into a form that is no longer seen to be linear or uniform.
bool VectorLoop::Suits(const ir::CountedLoop& counted, VectorUnit unit) {
  const ir::LaneAnalysis analysis(counted);
  bool suits = unit.bits >= 256;
  counted.WalkIteration([&](const Node* node) {
    const auto* access = node->Find<ir::AccessAttributes>();
    if (access == nullptr || access->cell == ir::AccessAttributes::kNoCell) return;
    suits &= analysis.Of(node->operands[0]) ==
             (access->cell == ir::AccessAttributes::kWatched ? Spread::kUniform : Spread::kLinear);
  });
  return suits;
}

int VectorLoop::LanesFor(const ir::CountedLoop& counted, const Node& mark, VectorUnit unit) {
  const ir::LaneAnalysis analysis(counted);
  int widest = 4;
  counted.WalkIteration([&](const Node* node) {
    for (const ir::Value* result : node->results) {
      // A cast of a counter does not decide the width. It is checked as a whole vector, but does
      // not flow into other values.
      const bool is_index = node->op == Op::kCast && IsInteger(result->dtype()) &&
                            analysis.Of(node->operands[0]) == Spread::kLinear;
      if (analysis.Of(result) == Spread::kVarying && !is_index)
        widest = std::max(widest, SizeOf(result->dtype()));
    }
  });
  return unit.bits / 8 / widest * mark.Get<ir::VectorizeAttributes>().vectors;
}

VectorLoop::VectorLoop(Emitter& emit, const ir::CountedLoop& counted, const Node& mark,
                       Lookup outer, Value* context, llvm::AllocaInst* fuel)
    : emit_(emit),
      counted_(counted),
      mark_(mark),
      plan_(mark.Get<ir::VectorizeAttributes>()),
      outer_(outer),
      context_(context),
      fuel_(fuel),
      lanes_(LanesFor(counted, mark, emit.unit())),
      analysis_(counted) {
  counted.WalkIteration([this](const Node* node) {
    has_inner_loop_ |= node->op == Op::kContinue && node != counted_.next;
    assumes_no_stopping_errors_ |= AssumesNoStoppingErrors(*node);
  });
}

int VectorLoop::least_iterations() const {
  return has_inner_loop_ ? tuning::kLeastIterationsOfNest : lanes_;
}

Value* VectorLoop::MayRun() {
  Value* is_independent = outer_(mark_.operands[1]);
  if (!plan_.stores_at_once && !assumes_no_stopping_errors_) return is_independent;
  return emit_.CreateAnd(
      is_independent,
      emit_.CreateIsNull(emit_.CallImport("sf.stopping_errors", emit_.getInt64Ty(), {context_})));
}

Value* VectorLoop::CountFor(Value* iterations_left) {
  Value* all = emit_.getInt64(lanes_);
  return has_inner_loop_ ? emit_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, iterations_left, all)
                         : all;
}

VectorLoop::Lanes VectorLoop::Get(const ir::Value* value) {
  return counted_.Defines(value) ? values_.at(value) : Lanes{outer_(value)};
}

Value* VectorLoop::ToVector(Lanes lanes) {
  if (lanes.value->getType()->isVectorTy()) return lanes.value;
  Value* first = emit_.Splat(lanes.value, lanes_);
  if (lanes.step == nullptr) return first;
  Value* offsets = emit_.CreateMul(emit_.CreateStepVector(VectorOf(emit_.getInt64Ty())),
                                   emit_.Splat(lanes.step, lanes_));
  return lanes.value->getType()->isPointerTy() ? emit_.CreatePtrAdd(lanes.value, offsets)
                                               : emit_.CreateAdd(first, offsets);
}

Value* VectorLoop::Masked(Value* condition, Value* mask) {
  return mask == nullptr || !condition->getType()->isVectorTy()
             ? condition
             : emit_.CreateLogicalAnd(mask, condition);
}

Value* VectorLoop::Any(Value* condition) {
  return condition->getType()->isVectorTy() ? emit_.CreateIsNotNull(emit_.LaneBits(condition))
                                            : condition;
}

void VectorLoop::ForEachLane(Value* mask, llvm::function_ref<void(Value*)> body) {
  llvm::AllocaInst* rest =
      emit_.Variable(emit_.LaneBits(mask != nullptr ? mask : ToVector({emit_.getTrue()})));
  emit_.While([&] { return emit_.CreateIsNotNull(emit_.Read(rest)); },
              [&] {
                Value* bits = emit_.Read(rest);
                emit_.CreateStore(emit_.CreateAnd(bits, emit_.CreateSub(bits, emit_.getInt64(1))),
                                  rest);
                body(emit_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, emit_.getTrue()));
              });
}

void VectorLoop::GiveUpIf(Value* condition, Value* mask) {
  llvm::BasicBlock* next = emit_.NewBlock();
  emit_.BranchRarely(Any(Masked(condition, mask)), give_up_, next);
  emit_.SetInsertPoint(next);
}

VectorLoop::Lanes VectorLoop::EmitLinear(const Node& node, Value* mask) {
  if (const ir::Value* index = WrappedIndex(node)) {
    GiveUpIf(Get(node.operands[0]).value, mask);
    return Get(index);
  }
  const Lanes first = Get(node.operands.front());
  const Lanes last = Get(node.operands.back());
  const auto step_of = [&](const Lanes& lanes) {
    return lanes.step != nullptr ? lanes.step : emit_.getInt64(0);
  };
  Value* step = nullptr;
  if (node.op == Op::kAssume) return first;
  if (node.op == Op::kNegative) return {emit_.CreateNeg(first.value), emit_.CreateNeg(first.step)};
  if (node.op == Op::kMultiply) {
    step = first.step != nullptr ? emit_.CreateMul(first.step, last.value)
                                 : emit_.CreateMul(first.value, last.step);
  } else {
    step = emit_.CreateBinOp(
        node.op == Op::kSubtract ? llvm::Instruction::Sub : llvm::Instruction::Add, step_of(first),
        step_of(last));
  }
  return {EmitPure(emit_, node, {first.value, last.value}), step};
}

VectorLoop::Lanes VectorLoop::EmitValue(const Node& node, Value* mask) {
  const Spread spread = analysis_.Of(node.result());
  if (spread == Spread::kLinear) return EmitLinear(node, mask);
  llvm::SmallVector<Value*> operands;
  for (const ir::Value* operand : node.operands)
    operands.push_back(spread == Spread::kUniform ? Get(operand).value : Vector(operand));
  // A power of scalars must not test for special exponents as a power of an array does. The
  // `freeze` hides from `EmitElementwise` that all lanes have the same exponent.
  if (node.op == Op::kPower && IsFloat(node.result()->dtype()) && !node.operands[1]->is_constant())
    operands[1] = emit_.CreateFreeze(operands[1]);
  if (spread == Spread::kUniform || !IsCall(node)) return {EmitPure(emit_, node, operands)};
  llvm::AllocaInst* results =
      emit_.Variable(llvm::Constant::getNullValue(VectorOf(TypeOf(emit_, node.result()))));
  ForEachLane(mask, [&](Value* lane) {
    llvm::SmallVector<Value*> scalars;
    for (Value* operand : operands) scalars.push_back(emit_.CreateExtractElement(operand, lane));
    emit_.CreateStore(
        emit_.CreateInsertElement(emit_.Read(results), EmitPure(emit_, node, scalars), lane),
        results);
  });
  return {emit_.Read(results)};
}

void VectorLoop::EmitReport(const Node& node, Value* mask) {
  if (AssumesNoStoppingErrors(node)) return;
  Value* is_due = Get(node.operands.back()).value;
  if (node.op == Op::kReportResult)
    is_due = emit_.CreateNot(
        EmitElementwise(emit_, Op::kIsFinite, node.operands[2]->dtype(), DType::kBool, is_due));
  if (!plan_.stores_at_once) return GiveUpIf(is_due, mask);
  // `MayRun` has checked that no error stops the region, so errors only have to be noted.
  const auto consume_fuel = [&](Value* work) {
    emit_.CreateStore(emit_.CreateSub(emit_.Read(fuel_), work), fuel_);
  };
  const auto note = [&](Value* lane) {
    if (node.op == Op::kReportIf) {
      consume_fuel(emit_.CallImport("sf.note_errors", emit_.getInt64Ty(),
                                    {context_, emit_.getInt64(node.site),
                                     emit_.getInt64(node.Get<ir::ReportIfAttributes>().errors)}));
      return;
    }
    llvm::SmallVector<Value*> scalars;
    for (const ir::Value* operand : node.operands)
      scalars.push_back(emit_.CreateExtractElement(Vector(operand), lane));
    consume_fuel(NoteResult(emit_, context_, node, scalars));
  };
  is_due = Masked(ToVector({is_due}), mask);
  emit_.If(Any(is_due), [&] { ForEachLane(is_due, note); }, /*rarely=*/true);
}

VectorLoop::Label& VectorLoop::NewLabel(const Node& node, const ir::Values& values) {
  Label& label = labels_[&node];
  for (const ir::Value* value : values) {
    llvm::Type* type = TypeOf(emit_, value);
    label.variables.push_back(emit_.Variable(llvm::Constant::getNullValue(
        analysis_.Of(value) == Spread::kUniform ? type : VectorOf(type))));
  }
  if (analysis_.IsSplit(&node)) {
    label.arrived = emit_.Variable(ToVector({emit_.getFalse()}));
  } else {
    label.block = emit_.NewBlock();
  }
  return label;
}

void VectorLoop::Arrive(const Node& target, const ir::Values& operands, Value* mask) {
  const Label& label = labels_.at(&target);
  for (size_t i = 0; i < operands.size(); ++i) {
    llvm::AllocaInst* variable = label.variables[i];
    const bool varies = variable->getAllocatedType()->isVectorTy();
    Value* value = varies ? Vector(operands[i]) : Get(operands[i]).value;
    if (varies && label.arrived != nullptr && mask != nullptr)
      value = emit_.CreateSelect(mask, value, emit_.Read(variable));
    emit_.CreateStore(value, variable);
  }
  if (label.arrived == nullptr) return;
  emit_.CreateStore(mask != nullptr ? emit_.CreateOr(emit_.Read(label.arrived), mask)
                                    : ToVector({emit_.getTrue()}),
                    label.arrived);
}

void VectorLoop::Receive(const Label& label, const ir::Values& values) {
  for (size_t i = 0; i < values.size(); ++i) values_[values[i]] = {emit_.Read(label.variables[i])};
}

void VectorLoop::EmitBlock(const Node& node, Scope& scope) {
  const Label& label = NewLabel(node, node.results);
  llvm::BasicBlock* after = label.block != nullptr ? label.block : emit_.NewBlock();
  EmitNodes(*node.regions[0], {scope.mask, label.block != nullptr ? scope.end : after});
  emit_.SetInsertPoint(after);
  Receive(label, node.results);
  if (label.block != nullptr || analysis_.Reconverges(node)) return;
  scope.mask = emit_.Read(label.arrived);
  emit_.GoOnIf(Any(scope.mask), scope.end);
}

void VectorLoop::EmitLoop(const Node& node, Scope scope) {
  const Label& label = NewLabel(node, node.regions[0]->parameters);
  Arrive(node, node.operands, scope.mask);
  llvm::BasicBlock* head = label.block != nullptr ? label.block : emit_.NewBlock();
  emit_.CreateBr(head);
  emit_.SetInsertPoint(head);
  if (label.arrived != nullptr) {
    scope.mask = emit_.Read(label.arrived);
    emit_.GoOnIf(Any(scope.mask), std::exchange(scope.end, head));
    emit_.CreateStore(ToVector({emit_.getFalse()}), label.arrived);
  }
  Receive(label, node.regions[0]->parameters);
  EmitNodes(*node.regions[0], scope);
}

void VectorLoop::EmitIf(const Node& node, Scope scope) {
  if (&node == counted_.test) return EmitNodes(*node.regions[0], scope);
  Value* condition = Get(node.operands[0]).value;
  const std::array conditions = {condition, emit_.CreateNot(condition)};
  for (const int side : {0, 1}) {
    // The vector code gives up on a side that leaves the loop, and also on the rare side of merged
    // reports, which is taken only after an arithmetic error.
    const bool only_reports =
        side == 1 && node.Get<ir::IfAttributes>().is_else_rare && !plan_.stores_at_once;
    if (!only_reports && !counted_.Leaves(*node.regions[side])) continue;
    GiveUpIf(conditions[side], scope.mask);
    if (!counted_.Leaves(*node.regions[1 - side])) return EmitNodes(*node.regions[1 - side], scope);
    emit_.CreateBr(give_up_);
    return;
  }
  if (!analysis_.Diverges(node)) {
    const std::array blocks = {emit_.NewBlock(), emit_.NewBlock()};
    emit_.CreateCondBr(condition, blocks[0], blocks[1]);
    for (const int side : {0, 1}) {
      emit_.SetInsertPoint(blocks[side]);
      EmitNodes(*node.regions[side], scope);
    }
    return;
  }
  for (const int side : {0, 1}) {
    const Scope taken = {Masked(conditions[side], scope.mask),
                         side == 0 ? emit_.NewBlock() : scope.end};
    // A lone `break` does nothing under an empty mask, and is cheaper than testing the mask.
    const std::vector<Node*>& nodes = node.regions[side]->nodes;
    if (nodes.size() > 1 || nodes[0]->op != Op::kBreak) emit_.GoOnIf(Any(taken.mask), taken.end);
    EmitNodes(*node.regions[side], taken);
    if (side == 0) emit_.SetInsertPoint(taken.end);
  }
}

void VectorLoop::EmitJump(const Node& node, Scope scope) {
  const auto label = labels_.find(node.target);
  if (label == labels_.end()) {
    emit_.CreateBr(give_up_);
    return;
  }
  Arrive(*node.target, node.operands, scope.mask);
  emit_.CreateBr(label->second.block != nullptr ? label->second.block : scope.end);
}

void VectorLoop::EmitNodes(const ir::Region& region, Scope scope) {
  for (const Node* node : region.nodes) {
    switch (node->op) {
      case Op::kCheck:
        GiveUpIf(emit_.CreateNot(Get(node->operands[0]).value), scope.mask);
        break;
      case Op::kReportIf:
      case Op::kReportResult:
        EmitReport(*node, scope.mask);
        break;
      case Op::kPoll: {
        if (node == counted_.poll) break;
        Value* rest = emit_.CreateSub(emit_.Read(fuel_),
                                      emit_.getInt64(tuning::kWorkOfIteration * plan_.vectors));
        emit_.CreateStore(rest, fuel_);
        if (!plan_.stores_at_once)
          GiveUpIf(emit_.CreateICmpSLT(rest, emit_.getInt64(-tuning::kMostOverduePoll)), nullptr);
        break;
      }
      case Op::kConsumeFuel:
      case Op::kRelease:  // These occur only on paths that leave the loop.
      case Op::kRetain:
        break;
      case Op::kLoad:
      case Op::kStore:
        EmitAccess(*node, scope.mask);
        break;
      case Op::kBlock:
        EmitBlock(*node, scope);
        break;
      case Op::kLoop:
        return EmitLoop(*node, scope);
      case Op::kIf:
        return EmitIf(*node, scope);
      case Op::kBreak:
      case Op::kContinue:
      case Op::kExit:
        return EmitJump(*node, scope);
      case Op::kData:
      case Op::kOffset:
      case Op::kDistance:
      SF_CASES(SF_ELEMENTWISE_OPS)
      SF_CASES(SF_SCALAR_OPS) {
        const Lanes result = EmitValue(*node, scope.mask);
        values_[node->result()] = result;
        break;
      }
      case Op::kCheckNoWarning:
      case Op::kHost:
      case Op::kIsFunction:
      case Op::kArguments:
      case Op::kVectorize:
      case Op::kParallelFor:
      case Op::kAllocate:
      case Op::kLaunch:
      case Op::kCallRoutine:
      SF_CASES(SF_ARRAY_OPS)
        llvm::report_fatal_error("a vectorised loop holds an operation that has no vector form");
    }
  }
}

Value* VectorLoop::AddUp(Value* sum, Value* terms) {
  if (sum->getType()->isIntegerTy()) {
    const auto exceeds = [&](Value* value, int64_t limit) {
      const auto constant = [&](uint64_t number) {
        return llvm::ConstantInt::get(value->getType(), number);
      };
      return emit_.CreateICmpUGE(emit_.CreateAdd(value, constant(limit)),
                                 constant(2 * static_cast<uint64_t>(limit)));
    };
    GiveUpIf(emit_.CreateOr(Any(exceeds(terms, kLargestTerm)), exceeds(sum, kLargestSum)), nullptr);
    return emit_.CreateAdd(sum, emit_.CreateAddReduce(terms));
  }
  if (plan_.regroups_sums) {
    llvm::CallInst* total =
        emit_.CreateFAddReduce(llvm::ConstantFP::getNegativeZero(sum->getType()), terms);
    total->setHasAllowReassoc(true);
    return emit_.CreateFAdd(sum, total);
  }
  sum = emit_.CreateFAddReduce(sum, terms);  // This adds the lanes in order.
  GiveUpIf(emit_.CreateFCmpUEQ(emit_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, sum),
                               llvm::ConstantFP::getInfinity(sum->getType())),
           nullptr);
  return sum;
}

llvm::SmallVector<Value*> VectorLoop::Emit(llvm::ArrayRef<Value*> parameters, Value* count,
                                           llvm::BasicBlock* give_up) {
  give_up_ = give_up;
  // A sum starts as zero in each lane, so that the lane ends up with its own term for `AddUp`.
  const auto nothing = [&](size_t i) {
    return ToVector({llvm::ConstantExpr::getBinOpIdentity(
        parameters[i]->getType()->isIntegerTy() ? llvm::Instruction::Add : llvm::Instruction::FAdd,
        parameters[i]->getType())});
  };
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::optional<int64_t>& step = counted_.steps[i];
    values_[counted_.parameters()[i]] =
        step.has_value() ? Lanes{parameters[i], emit_.getInt64(*step)} : Lanes{nothing(i)};
  }
  Value* mask = nullptr;
  if (has_inner_loop_) {
    llvm::Type* narrow = emit_.getInt8Ty();
    mask = emit_.CreateICmpULT(emit_.CreateStepVector(VectorOf(narrow)),
                               ToVector({emit_.CreateTrunc(count, narrow)}));
  }
  MakeDelayedStores();
  const Label& label = NewLabel(*counted_.loop, counted_.parameters());
  llvm::BasicBlock* end = label.block != nullptr ? label.block : emit_.NewBlock();
  EmitNodes(*counted_.loop->regions[0], {mask, end});
  emit_.SetInsertPoint(end);

  llvm::SmallVector<Value*> next(parameters);
  for (int i = 0; i < std::ssize(parameters); ++i) {
    if (counted_.steps[i].has_value()) continue;
    Value* lanes = emit_.Read(label.variables[i]);
    next[i] = CarryOf(counted_, i) == ir::Carry::kLast
                  ? emit_.CreateExtractElement(lanes, emit_.CreateSub(count, emit_.getInt64(1)))
                  : AddUp(parameters[i],
                          mask != nullptr ? emit_.CreateSelect(mask, lanes, nothing(i)) : lanes);
  }
  FlushDelayedStores();
  return next;
}

}  // namespace stillframe::codegen
