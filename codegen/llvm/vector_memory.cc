// Emits the loads and stores of `VectorLoop`, including the stores that are delayed to the end of
// the iteration. A lane that is masked off touches no memory.
#include "codegen/llvm/vector_loop.h"

namespace stillframe::codegen {
namespace {

using llvm::Value;

// Returns 1 or -1 if the lanes' elements are adjacent in memory, and otherwise 0.
int DirectionOf(const Value* step, int64_t item_size) {
  const auto* constant = llvm::dyn_cast_or_null<llvm::ConstantInt>(step);
  if (constant == nullptr || std::abs(constant->getSExtValue()) != item_size) return 0;
  return constant->isNegative() ? -1 : 1;
}

int CellOf(const ir::Node& access) { return access.Get<ir::AccessAttributes>().cell; }
bool HasCell(const ir::Node& access) { return CellOf(access) >= 0; }

bool IsWatched(const ir::Node& node) {
  return node.op == ir::Op::kLoad && CellOf(node) == ir::AccessAttributes::kWatched;
}

}  // namespace

Value* VectorLoop::Load(DType dtype, Lanes address, Value* mask) {
  llvm::Type* type = VectorOf(emit_.MemoryTypeOf(dtype));
  Value* loaded = llvm::Constant::getNullValue(type);
  const int direction = DirectionOf(address.step, SizeOf(dtype));
  if (direction != 0) {
    const auto ordered = [&](Value* vector) {
      return direction < 0 ? emit_.CreateVectorReverse(vector) : vector;
    };
    Value* lowest = emit_.CreatePtrAdd(
        address.value, emit_.getInt64(direction < 0 ? (1 - lanes_) * SizeOf(dtype) : 0));
    loaded =
        mask == nullptr
            ? ordered(emit_.CreateAlignedLoad(type, lowest, llvm::Align(1)))
            : ordered(emit_.CreateMaskedLoad(type, lowest, llvm::Align(1), ordered(mask), loaded));
    return emit_.FromMemory(loaded, dtype);
  }
  if (mask != nullptr)
    return emit_.FromMemory(
        emit_.CreateMaskedGather(type, ToVector(address), llvm::Align(1), mask, loaded), dtype);
  for (int lane = 0; lane < lanes_; ++lane) {
    Value* pointer =
        address.step != nullptr
            ? emit_.CreatePtrAdd(address.value, emit_.CreateMul(address.step, emit_.getInt64(lane)))
            : emit_.CreateExtractElement(address.value, lane);
    loaded = emit_.CreateInsertElement(
        loaded, emit_.CreateAlignedLoad(emit_.MemoryTypeOf(dtype), pointer, llvm::Align(1)), lane);
  }
  return emit_.FromMemory(loaded, dtype);
}

void VectorLoop::Store(Value* vector, Lanes address, Value* mask) {
  vector = emit_.ToMemory(vector);
  if (mask == nullptr) mask = ToVector({emit_.getTrue()});
  const int64_t item_size = vector->getType()->getScalarSizeInBits() / 8;
  const int direction = DirectionOf(address.step, item_size);
  if (direction > 0) {
    emit_.CreateMaskedStore(vector, address.value, llvm::Align(1), mask);
  } else if (direction < 0) {
    emit_.CreateMaskedStore(
        emit_.CreateVectorReverse(vector),
        emit_.CreatePtrAdd(address.value, emit_.getInt64((1 - lanes_) * item_size)), llvm::Align(1),
        emit_.CreateVectorReverse(mask));
  } else {
    emit_.CreateMaskedScatter(vector, ToVector(address), llvm::Align(1), mask);
  }
}

void VectorLoop::MakeDelayedStores() {
  const auto zero = [&](llvm::Type* type) {
    return emit_.Variable(llvm::Constant::getNullValue(type));
  };
  counted_.WalkIteration([&](const ir::Node* node) {
    if (IsWatched(*node)) watched_.emplace_back(node, zero(emit_.getPtrTy()));
    if (node->op != ir::Op::kStore || !HasCell(*node) || delayed_stores_.contains(CellOf(*node)))
      return;
    const DType dtype = node->operands[1]->dtype();
    // The address starts as that of a dummy on the stack. Some processors take hundreds of cycles
    // for a masked store to an unmapped address, even if no lane is stored.
    delayed_stores_[CellOf(*node)] = {
        dtype, zero(VectorOf(emit_.TypeOf(dtype))), zero(VectorOf(emit_.getInt1Ty())),
        emit_.Variable(emit_.NewVariable(emit_.getInt8Ty())), zero(emit_.getInt64Ty())};
  });
}

void VectorLoop::EmitAccess(const ir::Node& node, Value* mask) {
  const Lanes address = Get(node.operands[0]);
  for (const auto& [load, variable] : watched_) {
    if (load == &node) emit_.CreateStore(address.value, variable);
  }
  DelayedStore* cell = HasCell(node) ? &delayed_stores_.at(CellOf(node)) : nullptr;
  if (node.op == ir::Op::kLoad) {
    const DType dtype = node.result()->dtype();
    Value* loaded = analysis_.Of(node.result()) == ir::Spread::kUniform
                        ? emit_.LoadScalar(dtype, address.value)
                        : Load(dtype, address, mask);
    if (cell != nullptr)
      loaded = emit_.CreateSelect(emit_.Read(cell->is_written), emit_.Read(cell->value), loaded);
    values_[node.result()] = {loaded};
    return;
  }
  Value* value = Vector(node.operands[1]);
  if (cell == nullptr) return Store(value, address, mask);
  if (mask == nullptr) mask = ToVector({emit_.getTrue()});
  emit_.CreateStore(emit_.CreateSelect(mask, value, emit_.Read(cell->value)), cell->value);
  emit_.CreateStore(emit_.CreateOr(emit_.Read(cell->is_written), mask), cell->is_written);
  emit_.CreateStore(address.value, cell->address);
  emit_.CreateStore(address.step, cell->step);
  if (llvm::isa<llvm::Constant>(address.step)) cell->constant_step = address.step;
}

void VectorLoop::FlushDelayedStores() {
  const auto address_of = [&](const DelayedStore& cell) {
    return Lanes{emit_.Read(cell.address),
                 cell.constant_step != nullptr ? cell.constant_step : emit_.Read(cell.step)};
  };
  for (const auto& [number, cell] : delayed_stores_) {
    for (const auto& [load, address] : watched_)
      GiveUpIf(emit_.CreateICmpEQ(ToVector(address_of(cell)), ToVector({emit_.Read(address)})),
               emit_.Read(cell.is_written));
  }
  for (const auto& [number, cell] : delayed_stores_)
    Store(emit_.Read(cell.value), address_of(cell), emit_.Read(cell.is_written));
}

}  // namespace stillframe::codegen
