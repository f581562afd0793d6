#include "codegen/llvm/fast_path_emitter.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Support/BLAKE3.h>

namespace stillframe::codegen {
namespace {

using llvm::Value;

// A shared function gets the operation's number and its site constants as the fields of one word.
constexpr int kBitsOfField = 16;
constexpr size_t kFields = 4;
constexpr int64_t kLargestField = (int64_t{1} << kBitsOfField) - 1;

Value* FieldOf(Emitter& emit, Value* word, int64_t field) {
  return emit.CreateAnd(emit.CreateLShr(word, field * kBitsOfField), kLargestField);
}

// Returns that word, and makes each site constant refer to its field. One for which there is no
// room becomes an ordinary constant.
uint64_t PackConstants(int operation, std::vector<ir::FastPath>& fast_paths) {
  llvm::SmallVector<int64_t, kFields> fields = {operation};
  for (ir::FastPath& fast_path : fast_paths) {
    for (ir::FastPath::Step& step : fast_path.steps) {
      if (step.kind != ir::FastPath::Kind::kSiteConstant) continue;
      const size_t field =
          std::find(fields.begin() + 1, fields.end(), step.immediate) - fields.begin();
      if (field == kFields || step.immediate > kLargestField) {
        step.kind = ir::FastPath::Kind::kConstant;
        continue;
      }
      if (field == fields.size()) fields.push_back(step.immediate);
      step.immediate = static_cast<int64_t>(field);
    }
  }
  uint64_t word = 0;
  for (const int64_t field : llvm::reverse(fields)) word = (word << kBitsOfField) | field;
  return word;
}

// The name identifies the code, so that another region can reuse it.
std::string NameFor(llvm::ArrayRef<ir::FastPath> fast_paths, const llvm::FunctionType& type) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << type;
  for (const ir::FastPath& fast_path : fast_paths) {
    stream << ';' << fast_path.result << ' ' << fast_path.work;
    for (const auto& [kind, immediate, operands] :
         llvm::concat<const ir::FastPath::Step>(fast_path.steps, fast_path.stores)) {
      stream << ',' << static_cast<int>(kind) << ' ' << immediate;
      for (const int operand : operands) stream << ' ' << operand;
    }
  }
  return std::string(SharedFastPaths::kSymbol) + "_" +
         llvm::toHex(llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(text)));
}

Value* FromWord(Emitter& emit, Value* word, llvm::Type* type) {
  return emit.CreateBitCast(
      emit.CreateZExtOrTrunc(word, emit.getIntNTy(type->getPrimitiveSizeInBits())), type);
}

class FastPathEmitter {
 public:
  FastPathEmitter(Emitter& emit, const FastPathSite& site)
      : emit_(emit), site_(site), declined_(emit.NewBlock()) {}

  llvm::BasicBlock* declined() const { return declined_; }

  // Returns the result as a value of `type`. If `type` is null, there is no result.
  Value* Emit(const ir::FastPath& fast_path, llvm::Type* type) {
    for (const ir::FastPath::Step& step : fast_path.steps) values_.push_back(EmitStep(step));
    for (const ir::FastPath::Step& step : fast_path.stores) EmitStep(step);
    return type != nullptr ? FromWord(emit_, values_[fast_path.result], type) : nullptr;
  }

 private:
  Value* Wide(Value* value) { return emit_.CreateZExt(value, emit_.getInt64Ty()); }
  static bool IsZero(const Value* value) {
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value);
    return constant != nullptr && constant->isZero();
  }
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
      case kSiteConstant:
        return site_.constants != nullptr ? FieldOf(emit_, site_.constants, step.immediate)
                                          : emit_.getInt64(step.immediate);
      case kOperand: {
        Value* operand = site_.operands[step.immediate];
        return Wide(operand->getType()->isFloatingPointTy() ? emit_.BitsOf(operand) : operand);
      }
      case kIsNumber:
        return emit_.CreateFCmpORD(site_.operands[step.immediate], site_.operands[step.immediate]);
      case kState:
        return site_.state;
      case kAdd:
        return IsZero(at(1)) ? at(0) : emit_.CreateAdd(wide(0), wide(1));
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
        emit_.CreateCondBr(Truth(at(0)), next, declined_,
                           llvm::MDBuilder(emit_.getContext()).createLikelyBranchWeights());
        emit_.SetInsertPoint(next);
      }
    }
    return nullptr;
  }

  Emitter& emit_;
  const FastPathSite& site_;
  llvm::BasicBlock* declined_;
  std::vector<Value*> values_;
};

}  // namespace

bool EmitFastPaths(Emitter& emit, llvm::ArrayRef<ir::FastPath> fast_paths, const FastPathSite& site,
                   llvm::function_ref<void(Value* result, int64_t work)> finish) {
  for (const ir::FastPath& fast_path : fast_paths) {
    FastPathEmitter emitter(emit, site);
    finish(emitter.Emit(fast_path, site.result_type), fast_path.work);
    if (fast_path.AlwaysApplies()) {
      emitter.declined()->eraseFromParent();
      return false;
    }
    emit.SetInsertPoint(emitter.declined());
  }
  return true;
}

std::pair<Value*, Value*> SharedFastPaths::Call(Emitter& emit, Value* context, int operation,
                                                std::vector<ir::FastPath> fast_paths,
                                                const FastPathSite& site) {
  if (operation > kLargestField) llvm::report_fatal_error("a region has too many operations");
  llvm::SmallVector<Value*> arguments = {context, site.state,
                                         emit.getInt64(PackConstants(operation, fast_paths))};
  arguments.append(site.operands.begin(), site.operands.end());
  llvm::SmallVector<llvm::Type*> parameters;
  for (const Value* argument : arguments) parameters.push_back(argument->getType());
  llvm::Type* work = emit.getInt64Ty();
  llvm::FunctionType* type = llvm::FunctionType::get(
      site.result_type != nullptr ? llvm::StructType::get(work, site.result_type) : work,
      parameters, /*isVarArg=*/false);
  const auto [entry, is_new] =
      functions_.try_emplace({type, site.result_type, std::move(fast_paths)});
  if (is_new) entry->second = Define(std::get<2>(entry->first), type, site.result_type);
  Value* outcome = emit.CreateCall(entry->second, arguments);
  if (site.result_type == nullptr) return {outcome, nullptr};
  return {emit.CreateExtractValue(outcome, 0), emit.CreateExtractValue(outcome, 1)};
}

llvm::Function* SharedFastPaths::Define(llvm::ArrayRef<ir::FastPath> fast_paths,
                                        llvm::FunctionType* type, llvm::Type* result_type) const {
  Emitter emit(module_, unit_);
  llvm::Function* function =
      emit.BeginFunction(NameFor(fast_paths, *type), type->getReturnType(), type->params());
  const auto arguments = llvm::to_vector_of<Value*>(llvm::make_pointer_range(function->args()));
  const FastPathSite site = {arguments[1], llvm::ArrayRef(arguments).drop_front(3), result_type,
                             arguments[2]};
  const auto leave = [&](Value* work, Value* result) {
    std::array outcome = {work, result};
    result != nullptr ? emit.CreateAggregateRet(outcome.data(), outcome.size())
                      : emit.CreateRet(work);
  };
  if (!EmitFastPaths(emit, fast_paths, site,
                     [&](Value* result, int64_t work) { leave(emit.getInt64(work), result); }))
    return function;
  Value* slots =
      emit.NewVariable(llvm::ArrayType::get(emit.getInt64Ty(), site.operands.size() + 2));
  for (const auto& [slot, operand] : llvm::enumerate(site.operands))
    emit.StoreScalar(operand, emit.SlotAt(slots, static_cast<int64_t>(slot)));
  Value* work = emit.CallImport("sf.perform", emit.getInt64Ty(),
                                {arguments[0], FieldOf(emit, site.constants, 0), slots});
  leave(work, result_type != nullptr
                  ? FromWord(emit, emit.CreateLoad(emit.getInt64Ty(), slots), result_type)
                  : nullptr);
  return function;
}

}  // namespace stillframe::codegen
