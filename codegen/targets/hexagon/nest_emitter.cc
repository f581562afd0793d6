#include "codegen/targets/hexagon/nest_emitter.h"

#include "codegen/llvm/elementwise.h"

namespace stillframe::codegen::hexagon {

using ir::Kernel;
using llvm::Value;

NestEmitter::NestEmitter(llvm::Module& module, VectorUnit unit, const Kernel& kernel)
    : Emitter(module, unit),
      kernel_(kernel),
      function_(BeginFunction("kernel", getInt32Ty(), {getPtrTy(), getPtrTy()})) {
  software_errors = Variable(getInt32(0));
  int64_t slot = 0;
  const auto next = [&] { return SlotAt(function_->getArg(0), slot++); };
  for (int loop = 0; loop < kernel.rank; ++loop)
    extents_.push_back(LoadScalar(DType::kInt32, next()));
  for (const Kernel::Array& array : kernel.arrays) {
    const bool counts = array.inner == ir::InnerStride::kCounted;
    start_.addresses.push_back(counts ? LoadScalar(DType::kInt64, next())
                                      : CreateLoad(getPtrTy(), next()));
    std::vector<Value*>& strides = strides_.emplace_back();
    for (const int step : array.steps) {
      Value* stride = LoadScalar(counts ? DType::kInt64 : DType::kInt32, next());
      strides.push_back(
          step == Kernel::kUnknownStep
              ? stride
              : llvm::ConstantInt::get(stride->getType(), int64_t{step} * SizeOf(array.dtype)));
    }
  }
  for (const DType dtype : kernel.scalars) scalars_.push_back(LoadScalar(dtype, next()));
  start_.scalars.resize(kernel.steps.size());
}

ir::Axes NestEmitter::Loops(ir::AxisSet wanted) const {
  return ir::Without(ir::COrder(kernel_.rank), ~wanted);
}

Place NestEmitter::Moved(const Place& place, int loop, Value* index) {
  Place moved = {place.addresses, std::vector<Value*>(kernel_.steps.size())};
  for (int array = 0; array < std::ssize(moved.addresses); ++array) {
    if (kernel_.arrays[array].steps[loop] == 0) continue;
    Value*& address = moved.addresses[array];
    Value* stride = Stride(array, loop);
    Value* distance = CreateMul(CreateSExt(index, stride->getType()), stride);
    address = address->getType()->isPointerTy() ? CreatePtrAdd(address, distance)
                                                : CreateAdd(address, distance);
  }
  return moved;
}

void NestEmitter::Nest(absl::Span<const int> loops, const Place& place,
                       llvm::function_ref<void(Place)> body) {
  if (loops.empty()) return body(place);
  For(getInt32(0), Extent(loops[0]), 1,
      [&](Value* index) { Nest(loops.subspan(1), Moved(place, loops[0], index), body); });
}

Value* NestEmitter::Scalar(int step, Place& place) {
  if (place.scalars[step] == nullptr) place.scalars[step] = Compute(kernel_.steps[step], place);
  return place.scalars[step];
}

Value* NestEmitter::Compute(const Kernel::Step& step, Place& place) {
  llvm::SmallVector<Value*> operands;
  for (const int operand : step.operands) operands.push_back(Scalar(operand, place));
  switch (step.kind) {
    case Kernel::Step::Kind::kConstant:
      return ConstantOf(step.dtype, step.immediate);
    case Kernel::Step::Kind::kScalar:
      return scalars_[step.immediate];
    case Kernel::Step::Kind::kElement: {
      Value* address = place.addresses[step.immediate];
      if (!address->getType()->isPointerTy()) return address;
      return LoadScalar(step.dtype,
                        operands.empty()
                            ? address
                            : CreatePtrAdd(address, CreateTrunc(operands[0], getInt32Ty())));
    }
    default:
      return Apply(step.op, kernel_.steps[step.operands.back()].dtype, step.dtype, operands);
  }
}

Value* NestEmitter::Apply(ir::Op op, DType dtype, DType result, llvm::ArrayRef<Value*> operands) {
  Value* value = EmitElementwise(*this, op, dtype, result, operands);
  if (!IsFloat(result) || ir::PossibleErrors(op, dtype, result) == 0) return value;
  const auto note = [&] {
    const auto wide = [&](Value* real) { return CreateFPExt(real, getDoubleTy()); };
    Value* errors = CallImport("sf.errors_of", getInt32Ty(),
                               {wide(operands.front()), wide(operands.back()), wide(value),
                                getInt32(op == ir::Op::kDivide ? 1 : 0)});
    CreateStore(CreateOr(Read(software_errors), errors), software_errors);
  };
  If(CreateNot(EmitElementwise(*this, ir::Op::kIsFinite, result, DType::kBool, value)), note,
     /*rarely=*/true);
  return value;
}

llvm::Function* NestEmitter::Finish() {
  CreateRet(Read(software_errors));
  return function_;
}

}  // namespace stillframe::codegen::hexagon
