#include "codegen/llvm/region_emitter.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "codegen/kernel/kernel.h"
#include "codegen/llvm/elementwise.h"
#include "codegen/llvm/math/library_math.h"
#include "runtime/kernels/launch.h"
#include "runtime/math/scalar_math.h"

namespace stillframe::codegen {
namespace {

using ir::Node;
using ir::Op;
using llvm::Value;
using runtime::Combiner;
using runtime::Pole;

// In the units of a kernel's cost: about a millisecond of kernels, or 100,000 iterations.
constexpr int64_t kWorkBetweenPolls = 100'000'000;
constexpr int64_t kIterationWork = 1000;

Combiner CombinerOf(const ir::Kernel& kernel) {
  if (kernel.InnerReducedLoops() != kernel.rank || kernel.IsOrdered()) return Combiner::kNone;
  if (kernel.arrays[0].dtype >= DType::kFloat16) return Combiner::kNone;
  const bool is_bool = kernel.arrays[0].dtype == DType::kBool;
  if (kernel.combine == Op::kAdd) return is_bool ? Combiner::kMaximum : Combiner::kAdd;
  if (kernel.combine == Op::kMultiply) return Combiner::kMultiply;
  return kernel.combine == Op::kMinimum ? Combiner::kMinimum : Combiner::kMaximum;
}

std::vector<uint64_t> Describe(const ir::Kernel& kernel) {
  const runtime::KernelInfo info = {
      .rank = kernel.rank,
      .array_count = std::ssize(kernel.arrays),
      .scalar_count = std::ssize(kernel.scalars),
      .cost = kernel.Cost(),
      .reduced_loops = static_cast<int64_t>(kernel.reduced_loops),
      .possible_errors = kernel.PossibleErrors(),
      .overwrites = kernel.overwrites,
      .may_overlap = kernel.gathers_from_output ||
                     std::ranges::any_of(kernel.arrays, &ir::Kernel::Array::may_overlap_output),
      .is_vector_copy = kernel.is_vector_copy,
      .gathers_from_output = kernel.gathers_from_output,
      .calls_foreign_loop = kernel.calls_foreign_loop,
      .combiner = CombinerOf(kernel),
      .output_dtype = static_cast<int64_t>(kernel.arrays[0].dtype),
  };
  std::vector<uint64_t> words(sizeof(info) / sizeof(uint64_t));
  std::memcpy(words.data(), &info, sizeof(info));
  for (const ir::Kernel::Array& array : kernel.arrays) {
    words.insert(words.end(),
                 {static_cast<uint64_t>(SizeOf(array.dtype)), array.may_overlap_output});
  }
  return words;
}

Pole PoleOf(Op op) {
  if ((Info(op).errors & kDivideByZero) == 0) return Pole::kNever;
  if (Info(op).arity == 1) return Pole::kAlways;
  if (op == Op::kPower) return Pole::kIfFirstIsZero;
  return op == Op::kFloorDivide ? Pole::kFloorDivision : Pole::kDivision;
}

class RegionEmitter {
 public:
  RegionEmitter(llvm::Module& module, VectorUnit unit, KernelEmitter emit_kernel)
      : emit_(module, unit), emit_kernel_(emit_kernel) {}

  void Emit(const ir::Graph& graph) {
    llvm::Type* pointer = emit_.getPtrTy();
    llvm::Function* function = emit_.BeginFunction(
        kRegionSymbol, llvm::StructType::get(emit_.getInt64Ty(), emit_.getInt64Ty()),
        {pointer, pointer, pointer});
    function->setLinkage(llvm::Function::ExternalLinkage);
    context_ = function->getArg(0);
    outputs_ = function->getArg(2);
    budget_ = emit_.NewVariable(emit_.getInt64Ty());
    emit_.CreateStore(emit_.getInt64(kWorkBetweenPolls), budget_);
    size_t most_operands = 0;
    Walk(*graph.body(), [&](const Node* node) {
      most_operands =
          std::max({most_operands, SlotCount(node->operands), SlotCount(node->results)});
    });
    arguments_ = emit_.NewVariable(llvm::ArrayType::get(emit_.getInt64Ty(), most_operands));
    LoadSlots(graph.body()->parameters, function->getArg(1));
    EmitNodes(*graph.body());
  }

 private:
  struct Label {
    llvm::BasicBlock* block;
    llvm::SmallVector<llvm::PHINode*> parameters;
  };
  struct EmittedKernel {
    llvm::Function* function;
    llvm::GlobalVariable* info;
  };

  llvm::Type* TypeOf(const ir::Value* value) {
    const bool is_scalar = value->type.kind == ir::TypeKind::kScalar;
    return is_scalar ? emit_.TypeOf(value->dtype()) : emit_.getPtrTy();
  }

  Value* Get(const ir::Value* value) {
    return value->is_constant() ? emit_.ConstantOf(value->dtype(), value->bits) : values_.at(value);
  }

  llvm::SmallVector<Value*> Operands(const Node& node) {
    llvm::SmallVector<Value*> operands;
    for (const ir::Value* operand : node.operands) operands.push_back(Get(operand));
    return operands;
  }

  Value* StoreSlots(llvm::ArrayRef<Value*> values, Value* slots) {
    int64_t slot = 0;
    for (Value* value : values) {
      emit_.StoreScalar(value, emit_.SlotAt(slots, slot));
      slot += value->getType() == emit_.TypeOf(DType::kComplex128) ? 2 : 1;
    }
    return slots;
  }

  void LoadSlots(const ir::Values& values, Value* slots) {
    int64_t slot = 0;
    for (const ir::Value* value : values) {
      Value* address = emit_.SlotAt(slots, slot);
      slot += SlotsOf(value->dtype());
      values_[value] = value->type.kind == ir::TypeKind::kScalar
                           ? emit_.LoadScalar(value->dtype(), address)
                           : emit_.CreateLoad(emit_.getPtrTy(), address);
    }
  }

  // Exits with one snapshot share the code that writes it.
  llvm::BasicBlock* EdgeTo(const ir::Exit& exit) {
    llvm::PHINode*& exit_id = snapshots_[exit.snapshot];
    if (exit_id == nullptr) {
      const Emitter::InsertPointGuard guard(emit_);
      emit_.SetInsertPoint(emit_.NewBlock());
      exit_id = emit_.CreatePHI(emit_.getInt64Ty(), 2);
      llvm::SmallVector<Value*> values;
      for (const ir::Value* value : exit.snapshot->values) values.push_back(Get(value));
      StoreSlots(values, outputs_);
      std::array<Value*, 2> outcome = {
          exit_id, emit_.CreateSub(emit_.getInt64(kWorkBetweenPolls),
                                   emit_.CreateLoad(emit_.getInt64Ty(), budget_))};
      emit_.CreateAggregateRet(outcome.data(), outcome.size());
    }
    exit_id->addIncoming(emit_.getInt64(exit.id), emit_.GetInsertBlock());
    return exit_id->getParent();
  }

  void LeaveIf(Value* condition, const Node& node) {
    llvm::BasicBlock* next = emit_.NewBlock();
    emit_.BranchRarely(condition, EdgeTo(*node.exit), next);
    emit_.SetInsertPoint(next);
  }

  // For the imports that take the context and fail by returning a negative number.
  Value* CallOrLeave(const std::string& name, llvm::SmallVector<Value*> arguments,
                     const Node& node) {
    arguments.insert(arguments.begin(), context_);
    Value* result = emit_.CallImport(name, emit_.getInt64Ty(), arguments);
    LeaveIf(emit_.CreateIsNeg(result), node);
    return result;
  }

  Value* Spend(Value* work) {
    Value* rest = emit_.CreateSub(emit_.CreateLoad(emit_.getInt64Ty(), budget_), work);
    emit_.CreateStore(rest, budget_);
    return rest;
  }

  const EmittedKernel& KernelFor(const ir::Kernel& kernel) {
    const auto [entry, added] = kernels_.try_emplace(kernel);
    if (added) {
      const std::vector<uint64_t> words = Describe(kernel);
      llvm::Constant* info = llvm::ConstantDataArray::get(emit_.getContext(), words);
      entry->second = {emit_kernel_(emit_.module(), emit_.unit(), kernel),
                       new llvm::GlobalVariable(emit_.module(), info->getType(), true,
                                                llvm::GlobalValue::PrivateLinkage, info)};
    }
    return entry->second;
  }

  Value* EmitLaunch(const Node& node) {
    llvm::SmallVector<Value*> operands = Operands(node);
    Value*& output = operands[node.kernel->rank];
    if (!node.results.empty()) output = emit_.NewVariable(emit_.getInt128Ty());
    const auto [function, info] = KernelFor(*node.kernel);
    Spend(CallOrLeave("sf.launch",
                      {function, info, StoreSlots(operands, arguments_), emit_.getInt64(node.site)},
                      node));
    return node.results.empty() ? nullptr : emit_.LoadScalar(node.result()->dtype(), output);
  }

  void EmitHost(const Node& node) {
    Spend(CallOrLeave("sf.perform",
                      {emit_.getInt64(node.attributes[0]), StoreSlots(Operands(node), arguments_)},
                      node));
    LoadSlots(node.results, arguments_);
  }

  void EmitReportResult(const Node& node) {
    const DType dtype = node.operands[2]->dtype();
    Value* finite =
        EmitElementwise(emit_, Op::kIsFinite, dtype, DType::kBool, Get(node.operands[2]));
    const auto report = [&] {
      const Pole pole = PoleOf(static_cast<Op>(node.attributes[0]));
      llvm::SmallVector<Value*> arguments = {emit_.getInt64(node.site),
                                             emit_.getInt64(static_cast<int64_t>(pole))};
      for (Value* operand : Operands(node)) {
        arguments.push_back(emit_.CreateFPCast(operand, emit_.getDoubleTy()));
      }
      CallOrLeave("sf.note_result", arguments, node);
    };
    emit_.If(emit_.CreateNot(finite), report, /*rarely=*/true);
  }

  void EmitPoll(const Node& node) {
    const auto poll = [&] {
      emit_.CreateStore(emit_.getInt64(kWorkBetweenPolls), budget_);
      CallOrLeave("sf.poll", {emit_.getInt64(node.exit->kind == ir::ExitKind::kPoll ? 1 : 0)},
                  node);
    };
    emit_.If(emit_.CreateIsNeg(Spend(emit_.getInt64(kIterationWork))), poll, /*rarely=*/true);
  }

  Value* EmitWraps(const Node& node, llvm::Intrinsic::ID with_sign, llvm::Intrinsic::ID without) {
    const llvm::Intrinsic::ID id = IsSigned(node.operands[0]->dtype()) ? with_sign : without;
    return emit_.CreateExtractValue(
        emit_.CreateBinaryIntrinsic(id, Get(node.operands[0]), Get(node.operands[1])), 1);
  }

  Value* CallPure(const llvm::Twine& name, llvm::Type* type, const Node& node) {
    llvm::CallInst* call = emit_.CallImport(name, type, Operands(node));
    call->setDoesNotAccessMemory();
    call->addFnAttr(llvm::Attribute::WillReturn);
    return call;
  }

  llvm::BasicBlock* NewLabel(const Node& node, const ir::Values& parameters) {
    const Emitter::InsertPointGuard guard(emit_);
    Label& label = labels_[&node];
    label.block = emit_.NewBlock();
    emit_.SetInsertPoint(label.block);
    for (const ir::Value* parameter : parameters) {
      values_[parameter] = label.parameters.emplace_back(emit_.CreatePHI(TypeOf(parameter), 2));
    }
    return label.block;
  }

  void Jump(const Node& jump, const Node* target) {
    const Label& label = labels_.at(target);
    for (size_t i = 0; i < jump.operands.size(); ++i) {
      label.parameters[i]->addIncoming(Get(jump.operands[i]), emit_.GetInsertBlock());
    }
    emit_.CreateBr(label.block);
  }

  void EmitControl(const Node& node) {
    if (node.op == Op::kBlock) {
      llvm::BasicBlock* after = NewLabel(node, node.results);
      EmitNodes(*node.regions[0]);
      emit_.SetInsertPoint(after);
    } else if (node.op == Op::kLoop) {
      llvm::BasicBlock* head = NewLabel(node, node.regions[0]->parameters);
      Jump(node, &node);
      emit_.SetInsertPoint(head);
      EmitNodes(*node.regions[0]);
    } else if (node.op == Op::kIf) {
      const std::array blocks = {emit_.NewBlock(), emit_.NewBlock()};
      if (node.attributes.empty()) {
        emit_.CreateCondBr(Get(node.operands[0]), blocks[0], blocks[1]);
      } else {
        emit_.BranchRarely(emit_.CreateNot(Get(node.operands[0])), blocks[1], blocks[0]);
      }
      for (size_t side = 0; side < blocks.size(); ++side) {
        emit_.SetInsertPoint(blocks[side]);
        EmitNodes(*node.regions[side]);
      }
    } else if (node.op == Op::kExit) {
      emit_.CreateBr(EdgeTo(*node.exit));
    } else {
      Jump(node, node.target);
    }
  }

  void EmitEffect(const Node& node) {
    switch (node.op) {
      case Op::kCheck:
        return LeaveIf(emit_.CreateNot(Get(node.operands[0])), node);
      case Op::kReportIf: {
        const llvm::SmallVector<Value*> what = {emit_.getInt64(node.site),
                                                emit_.getInt64(node.attributes[0])};
        return emit_.If(
            Get(node.operands[0]), [&] { CallOrLeave("sf.note_errors", what, node); }, true);
      }
      case Op::kReportResult:
        return EmitReportResult(node);
      case Op::kPoll:
        return EmitPoll(node);
      case Op::kHost:
        return EmitHost(node);
      case Op::kStore:
        return emit_.StoreScalar(Get(node.operands[1]), Get(node.operands[0]));
      case Op::kLaunch:
        EmitLaunch(node);
        return;
      case Op::kSpend:
        Spend(Get(node.operands[0]));
        return;
      case Op::kCallRoutine:
        Spend(CallOrLeave("sf." + node.symbol,
                          {StoreSlots(Operands(node), arguments_), emit_.getInt64(node.site)},
                          node));
        return;
      case Op::kRetain:
      case Op::kRelease:
        emit_.CallImport("sf." + std::string(Info(node.op).name), emit_.getVoidTy(),
                         Operands(node));
        return;
      default:
        return EmitControl(node);
    }
  }

  Value* EmitValue(const Node& node) {
    const DType dtype = node.result()->dtype();
    switch (node.op) {
      case Op::kAddWraps:
        return EmitWraps(node, llvm::Intrinsic::sadd_with_overflow,
                         llvm::Intrinsic::uadd_with_overflow);
      case Op::kSubtractWraps:
        return EmitWraps(node, llvm::Intrinsic::ssub_with_overflow,
                         llvm::Intrinsic::usub_with_overflow);
      case Op::kMultiplyWraps:
        return EmitWraps(node, llvm::Intrinsic::smul_with_overflow,
                         llvm::Intrinsic::umul_with_overflow);
      case Op::kPowerWraps:
        return emit_.CreateIsNotNull(
            CallPure("sf.integer_power_overflows", emit_.getInt64Ty(), node));
      case Op::kCallMath:
        return CallPure(MathImportName(node.symbol, dtype), emit_.TypeOf(dtype), node);
      case Op::kAssume:
        return Get(node.operands[0]);
      case Op::kSelect: {
        Value* choice = EmitElementwise(emit_, node.op, dtype, dtype, Operands(node));
        // Or the back end would make a branch of it.
        if (auto* select = llvm::dyn_cast<llvm::SelectInst>(choice);
            select != nullptr && !node.attributes.empty()) {
          select->setMetadata(llvm::LLVMContext::MD_unpredictable,
                              llvm::MDNode::get(emit_.getContext(), {}));
        }
        return choice;
      }
      case Op::kAllocate: {
        Value* buffer = emit_.CallImport("sf.allocate", emit_.getPtrTy(),
                                         {context_, StoreSlots(Operands(node), arguments_)});
        LeaveIf(emit_.CreateIsNull(buffer), node);
        if (node.operands[1]->Is(1)) {  // Clearing it costs about a unit a byte.
          Spend(emit_.LoadScalar(
              DType::kInt64,
              emit_.CreatePtrAdd(buffer, emit_.getInt64(offsetof(runtime::Buffer, capacity)))));
        }
        return buffer;
      }
      case Op::kData:
        return emit_.CreateLoad(emit_.getPtrTy(), Get(node.operands[0]));
      case Op::kOffset:
        return emit_.CreatePtrAdd(Get(node.operands[0]), Get(node.operands[1]));
      case Op::kDistance:
        return emit_.CreatePtrDiff(emit_.getInt8Ty(), Get(node.operands[1]), Get(node.operands[0]));
      case Op::kLoad:
        return emit_.LoadScalar(dtype, Get(node.operands[0]));
      case Op::kLaunch:
        return EmitLaunch(node);
      default:
        return EmitElementwise(emit_, node.op, node.operands.back()->dtype(), dtype,
                               Operands(node));
    }
  }

  void EmitNodes(const ir::Region& region) {
    for (const Node* node : region.nodes) {
      if (node->results.empty() || node->op == Op::kBlock || node->op == Op::kHost) {
        EmitEffect(*node);
      } else {
        Value* value = EmitValue(*node);
        values_[node->result()] = value;
      }
    }
  }

  Emitter emit_;
  KernelEmitter emit_kernel_;
  Value* context_ = nullptr;
  Value* outputs_ = nullptr;
  Value* arguments_ = nullptr;  // Slots for what is passed to the runtime in memory.
  Value* budget_ = nullptr;     // The work left until the next poll.
  absl::flat_hash_map<const ir::Value*, Value*> values_;
  absl::flat_hash_map<const Node*, Label> labels_;
  absl::flat_hash_map<const ir::Snapshot*, llvm::PHINode*> snapshots_;
  std::map<ir::Kernel, EmittedKernel> kernels_;
};

}  // namespace

void EmitRegion(llvm::Module& module, VectorUnit unit, const ir::Graph& graph,
                KernelEmitter emit_kernel) {
  RegionEmitter(module, unit, emit_kernel).Emit(graph);
}

}  // namespace stillframe::codegen
