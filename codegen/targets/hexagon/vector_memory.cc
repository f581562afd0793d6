#include "codegen/targets/hexagon/vector_memory.h"

#include <llvm/IR/MDBuilder.h>

namespace stillframe::codegen::hexagon {
namespace {

using llvm::Value;

// One look-up instruction covers this many bytes of a table.
constexpr int kTablePart = 32;

Container ItemOf(DType dtype) { return {SizeOf(dtype), IsSigned(dtype)}; }

}  // namespace

VectorMemory::VectorMemory(NestEmitter& emit, Hvx& hvx, const StepFacts& facts)
    : emit_(emit), hvx_(hvx), facts_(facts) {
  llvm::MDBuilder metadata(emit.getContext());
  if (!emit.kernel().overwrites)
    inputs_ = llvm::MDNode::get(
        emit.getContext(),
        metadata.createAliasScope("inputs", metadata.createAliasScopeDomain("kernel")));
  for (int step = 0; step < std::ssize(emit.kernel().steps); ++step) {
    if (facts[step].op != ir::Op::kGather || facts.IsUniform(facts[step].operands[0]) ||
        facts.TableIndex(step) < 0)
      continue;
    const int size = SizeOf(facts[step].dtype);
    const auto registers =
        static_cast<int>(facts.Range(facts.TableIndex(step)).high / kVectorBytes) + 1;
    const Registers memory =
        LoadRegisters(emit.start().addresses[facts[step].immediate], registers * size, 1);
    std::vector<Registers>& planes = tables_[step];
    planes.resize(size);
    for (int i = 0; i < registers; ++i) {
      const Registers bytes = hvx.Separate(
          {memory.begin() + (ptrdiff_t{i} * size), memory.begin() + (ptrdiff_t{i + 1} * size)}, 1);
      for (int plane = 0; plane < size; ++plane)
        planes[plane].push_back(hvx.Call("vshuffb", bytes[plane]));
    }
  }
}

Registers VectorMemory::LoadRegisters(Value* address, int count, int alignment) {
  Registers loaded;
  for (int i = 0; i < count; ++i) {
    llvm::LoadInst* load = emit_.CreateAlignedLoad(
        hvx_.TypeOf(4), emit_.CreateConstGEP1_32(hvx_.TypeOf(4), address, i),
        llvm::Align(alignment));
    if (alignment == 1) load->setMetadata(llvm::LLVMContext::MD_alias_scope, inputs_);
    loaded.push_back(load);
  }
  return loaded;
}

Value* VectorMemory::Buffer(int registers) {
  return emit_.NewVariable(llvm::ArrayType::get(hvx_.TypeOf(4), registers));
}

Lanes VectorMemory::Load(int64_t array, Value* address, Value* count) {
  const ir::Kernel::Array& own = emit_.kernel().arrays[array];
  const int size = SizeOf(own.dtype);
  const int registers = hvx_.RegistersInMemory(size);
  const int step = own.steps[facts_.loop()];
  if (step == 1) return hvx_.FromMemory(LoadRegisters(address, registers, 1), ItemOf(own.dtype));
  if (step == 2)
    return hvx_.FromMemory(hvx_.Deal(LoadRegisters(address, 2 * registers, 1), size).first,
                           ItemOf(own.dtype));
  Value* packed = Buffer(registers);
  emit_.CallImport("sf.pack", emit_.getVoidTy(),
                   {packed, address, emit_.Stride(array, facts_.loop()),
                    count != nullptr ? count : emit_.getInt32(hvx_.lanes()), emit_.getInt32(size)});
  return hvx_.FromMemory(LoadRegisters(packed, registers, kVectorBytes), ItemOf(own.dtype));
}

void VectorMemory::Store(const Lanes& value, Value* address, Value* count) {
  const ir::Kernel::Array& output = emit_.kernel().arrays[0];
  const int size = SizeOf(output.dtype);
  const Registers memory = hvx_.ToMemory(value, size);
  const bool is_strided = output.steps[facts_.loop()] != 1;
  const bool is_whole = is_strided || (count == nullptr && size >= hvx_.unit());
  if (count == nullptr) count = emit_.getInt32(hvx_.lanes());
  Value* target = is_strided ? Buffer(static_cast<int>(memory.size())) : address;
  Hvx bytes(emit_, 1);
  for (int i = 0; i < std::ssize(memory); ++i) {
    Value* place = emit_.CreateConstGEP1_32(hvx_.TypeOf(1), target, i);
    Value* stored = hvx_.As(1, memory[i]);
    if (!is_whole) {
      Value* left = emit_.CreateSub(emit_.CreateMul(count, emit_.getInt32(size)),
                                    emit_.getInt32(i * kVectorBytes));
      left = emit_.CreateBinaryIntrinsic(llvm::Intrinsic::smax,
                                         emit_.Smaller(left, emit_.getInt32(kVectorBytes)),
                                         emit_.getInt32(0));
      const Mask exists =
          bytes.Compare(ir::Op::kLess, false, bytes.LaneNumbers(1), bytes.Splat(left, {1, false}));
      stored = emit_.CreateSelect(exists.registers[0], stored,
                                  emit_.CreateAlignedLoad(hvx_.TypeOf(1), place, llvm::Align(1)));
    }
    emit_.CreateAlignedStore(stored, place, llvm::Align(is_strided ? kVectorBytes : 1))
        ->setMetadata(llvm::LLVMContext::MD_noalias, inputs_);
  }
  if (is_strided)
    emit_.CallImport("sf.copy_items", emit_.getVoidTy(),
                     {address, emit_.Stride(0, facts_.loop()), target, emit_.getInt32(size), count,
                      emit_.getInt32(size)});
}

Lanes VectorMemory::LookUp(int step, const Lanes& indices) {
  Value* places = hvx_.ToMemory(indices, 1)[0];
  const auto parts = static_cast<int>(facts_.Range(facts_.TableIndex(step)).high / kTablePart) + 1;
  Registers planes;
  for (const Registers& table : tables_.at(step)) {
    Value* found = hvx_.Call("vlutvvb", {places, table[0], emit_.getInt32(0)});
    for (int part = 1; part < parts; ++part)
      found = hvx_.Call("vlutvvb.oracc", {found, places, table[part * kTablePart / kVectorBytes],
                                          emit_.getInt32(part)});
    planes.push_back(found);
  }
  const Container item = ItemOf(facts_[step].dtype);
  Registers memory = hvx_.Interleave(planes, 1);
  memory.truncate(hvx_.RegistersInMemory(item.bytes));
  return hvx_.FromMemory(memory, item);
}

}  // namespace stillframe::codegen::hexagon
