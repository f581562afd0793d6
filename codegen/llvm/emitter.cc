#include "codegen/llvm/emitter.h"
#include "llvm/Analysis/VectorUtils.h"

#include <llvm/IR/MDBuilder.h>

#include <bit>

namespace stillframe::codegen {

llvm::Function* Emitter::BeginFunction(const llvm::Twine& name, llvm::Type* result,
                                       llvm::ArrayRef<llvm::Type*> parameters) {
  auto* function = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                          llvm::Function::InternalLinkage, name, module_);
  function->setDoesNotThrow();
  SetInsertPoint(llvm::BasicBlock::Create(getContext(), "", function));
  return function;
}

llvm::BasicBlock* Emitter::NewBlock() {
  return llvm::BasicBlock::Create(getContext(), "", GetInsertBlock()->getParent());
}

llvm::AllocaInst* Emitter::NewVariable(llvm::Type* type) {
  const InsertPointGuard guard(*this);
  llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  SetInsertPoint(&entry, entry.begin());
  return CreateAlloca(type);
}

llvm::AllocaInst* Emitter::Variable(llvm::Value* start) {
  llvm::AllocaInst* variable = NewVariable(start->getType());
  CreateStore(start, variable);
  return variable;
}

llvm::Type* Emitter::TypeOf(DType dtype) {
  if (IsComplex(dtype)) return llvm::StructType::get(TypeOf(PartOf(dtype)), TypeOf(PartOf(dtype)));
  return dtype == DType::kBool ? getInt1Ty() : MemoryTypeOf(dtype);
}

llvm::Type* Emitter::MemoryTypeOf(DType dtype) {
  if (IsComplex(dtype)) return llvm::FixedVectorType::get(TypeOf(PartOf(dtype)), 2);
  if (dtype == DType::kFloat16) return unit_.is_npu ? getInt16Ty() : getHalfTy();
  if (!IsFloat(dtype)) return getIntNTy(8 * SizeOf(dtype));
  return dtype == DType::kFloat32 ? getFloatTy() : getDoubleTy();
}

llvm::Constant* Emitter::ConstantOf(DType dtype, int64_t bits) {
  if (IsComplex(dtype))
    return llvm::ConstantStruct::getAnon(
        {ConstantOf(PartOf(dtype), bits), ConstantOf(PartOf(dtype), 0)});
  if (dtype == DType::kFloat16)
    return llvm::ConstantExpr::getBitCast(
        llvm::ConstantFP::get(getHalfTy(), std::bit_cast<double>(bits)), TypeOf(dtype));
  if (IsFloat(dtype)) return llvm::ConstantFP::get(TypeOf(dtype), std::bit_cast<double>(bits));
  return llvm::ConstantInt::get(TypeOf(dtype), bits, IsSigned(dtype));
}

llvm::Value* Emitter::ToMemory(llvm::Value* value) {
  if (value->getType()->isStructTy()) {
    llvm::Value* real = CreateExtractValue(value, 0);
    llvm::Value* imaginary = CreateExtractValue(value, 1);
    if (LanesOf(real) == 1) return CreateInsertElement(Splat(real, 2), imaginary, 1);
    return CreateShuffleVector(real, imaginary, llvm::createInterleaveMask(LanesOf(real), 2));
  }
  if (!value->getType()->isIntOrIntVectorTy(1)) return value;
  return CreateZExt(value, value->getType()->getWithNewBitWidth(8));
}

llvm::Value* Emitter::FromMemory(llvm::Value* value, DType dtype) {
  if (IsComplex(dtype)) {
    const int lanes = LanesOf(value) / 2;
    const auto part = [&](unsigned first) {
      return lanes == 1 ? CreateExtractElement(value, first)
                        : CreateShuffleVector(value, llvm::createStrideMask(first, 2, lanes));
    };
    return Pair(part(0), part(1));
  }
  return dtype == DType::kBool ? CreateIsNotNull(value) : value;
}

llvm::Align Emitter::AlignmentOf(llvm::Type* type) const {
  return unit_.is_npu ? module_.getDataLayout().getABITypeAlign(type->getScalarType())
                      : llvm::Align(1);
}

llvm::Value* Emitter::LoadScalar(DType dtype, llvm::Value* pointer) {
  llvm::Type* type = MemoryTypeOf(dtype);
  return FromMemory(CreateAlignedLoad(type, pointer, AlignmentOf(type)), dtype);
}

void Emitter::StoreScalar(llvm::Value* value, llvm::Value* pointer) {
  value = ToMemory(value);
  CreateAlignedStore(value, pointer, AlignmentOf(value->getType()));
}

llvm::Value* Emitter::SlotAt(llvm::Value* slots, int64_t index) {
  return CreateConstInBoundsGEP1_64(getInt64Ty(), slots, index);
}

int Emitter::LanesOf(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1;
}

llvm::Value* Emitter::Splat(llvm::Value* scalar, int lanes) {
  if (scalar->getType()->isStructTy())
    return Pair(Splat(CreateExtractValue(scalar, 0), lanes),
                Splat(CreateExtractValue(scalar, 1), lanes));
  return lanes == 1 ? scalar : CreateVectorSplat(lanes, scalar);
}

llvm::Value* Emitter::Pair(llvm::Value* real, llvm::Value* imaginary) {
  llvm::Value* empty =
      llvm::PoisonValue::get(llvm::StructType::get(real->getType(), real->getType()));
  return CreateInsertValue(CreateInsertValue(empty, real, 0), imaginary, 1);
}

llvm::Value* Emitter::LaneBits(llvm::Value* mask) {
  return CreateZExt(CreateBitCast(mask, getIntNTy(LanesOf(mask))), getInt64Ty());
}

llvm::Value* Emitter::BitsOf(llvm::Value* real) {
  llvm::Type* type = real->getType();
  return CreateBitCast(real, type->getWithNewType(getIntNTy(type->getScalarSizeInBits())));
}

llvm::Value* Emitter::CallFloat(llvm::Intrinsic::ID plain, llvm::Intrinsic::ID constrained,
                                llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::Type* type = arguments[0]->getType();
  if (!getIsFPConstrained()) return CreateIntrinsic(plain, {type}, arguments);
  return CreateConstrainedFPCall(
      llvm::Intrinsic::getOrInsertDeclaration(&module_, constrained, {type}), arguments);
}

llvm::FunctionCallee Emitter::Import(const llvm::Twine& name, llvm::Type* result,
                                     llvm::ArrayRef<llvm::Type*> parameters) {
  llvm::FunctionCallee callee =
      module_.getOrInsertFunction(name.str(), llvm::FunctionType::get(result, parameters, false));
  auto* function = llvm::cast<llvm::Function>(callee.getCallee());
  function->setDoesNotThrow();
  function->addFnAttr(llvm::Attribute::NonLazyBind);  // Calls go through the GOT, with no stub.
  return callee;
}

llvm::CallInst* Emitter::CallImport(const llvm::Twine& name, llvm::Type* result,
                                    llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::SmallVector<llvm::Type*> parameters;
  for (const llvm::Value* argument : arguments) parameters.push_back(argument->getType());
  return CreateCall(Import(name, result, parameters), arguments);
}

void Emitter::BranchRarely(llvm::Value* condition, llvm::BasicBlock* rare,
                           llvm::BasicBlock* usual) {
  CreateCondBr(condition, rare, usual, llvm::MDBuilder(getContext()).createUnlikelyBranchWeights());
}

void Emitter::GoOnIf(llvm::Value* condition, llvm::BasicBlock* otherwise) {
  llvm::BasicBlock* next = NewBlock();
  CreateCondBr(condition, next, otherwise);
  SetInsertPoint(next);
}

llvm::CallInst* Emitter::CallPureImport(const llvm::Twine& name, llvm::Type* result,
                                        llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::CallInst* call = CallImport(name, result, arguments);
  call->setDoesNotAccessMemory();
  call->addFnAttr(llvm::Attribute::WillReturn);
  return call;
}

void Emitter::If(llvm::Value* condition, llvm::function_ref<void()> body, bool rarely) {
  llvm::BasicBlock* taken = NewBlock();
  llvm::BasicBlock* after = NewBlock();
  if (rarely) {
    BranchRarely(condition, taken, after);
  } else {
    CreateCondBr(condition, taken, after);
  }
  SetInsertPoint(taken);
  body();
  CreateBr(after);
  SetInsertPoint(after);
}

void Emitter::IfElse(llvm::Value* condition, llvm::function_ref<void()> if_true,
                     llvm::function_ref<void()> if_false) {
  const std::array sides = {std::pair(NewBlock(), if_true), std::pair(NewBlock(), if_false)};
  llvm::BasicBlock* after = NewBlock();
  CreateCondBr(condition, sides[0].first, sides[1].first);
  for (const auto& [block, body] : sides) {
    SetInsertPoint(block);
    body();
    CreateBr(after);
  }
  SetInsertPoint(after);
}

void Emitter::While(llvm::function_ref<llvm::Value*()> condition, llvm::function_ref<void()> body) {
  llvm::BasicBlock* head = NewBlock();
  CreateBr(head);
  SetInsertPoint(head);
  llvm::Value* repeats = condition();
  llvm::BasicBlock* taken = NewBlock();
  llvm::BasicBlock* after = NewBlock();
  CreateCondBr(repeats, taken, after);
  SetInsertPoint(taken);
  body();
  CreateBr(head);
  SetInsertPoint(after);
}

llvm::Value* Emitter::For(llvm::Value* begin, llvm::Value* end, int64_t step,
                          llvm::function_ref<void(llvm::Value*)> body) {
  // The loop is tested at the bottom, so that no pass has to rotate it.
  llvm::BasicBlock* before = GetInsertBlock();
  llvm::BasicBlock* head = NewBlock();
  llvm::BasicBlock* after = NewBlock();
  CreateCondBr(CreateICmpSLT(begin, end), head, after);
  SetInsertPoint(head);
  llvm::PHINode* index = CreatePHI(begin->getType(), 2);
  index->addIncoming(begin, before);
  body(index);
  llvm::Value* next = CreateNSWAdd(index, llvm::ConstantInt::getSigned(begin->getType(), step));
  llvm::BasicBlock* last = GetInsertBlock();
  index->addIncoming(next, last);
  CreateCondBr(CreateICmpSLT(next, end), head, after);
  SetInsertPoint(after);
  llvm::PHINode* stop = CreatePHI(begin->getType(), 2);
  stop->addIncoming(begin, before);
  stop->addIncoming(next, last);
  return stop;
}

}  // namespace stillframe::codegen
