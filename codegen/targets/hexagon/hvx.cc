#include "codegen/targets/hexagon/hvx.h"

#include <stdexcept>

namespace stillframe::codegen::hexagon {

using llvm::Value;

Lanes LowWords(const Lanes& value) {
  return {4, {value.registers.begin(), value.registers.begin() + (value.registers.size() / 2)}};
}

Lanes HighWords(const Lanes& value) {
  return {4, {value.registers.begin() + (value.registers.size() / 2), value.registers.end()}};
}

Lanes OfWords(Lanes low, const Lanes& high) {
  low.registers.append(high.registers);
  return {8, low.registers};
}

Value* Hvx::Call(const std::string& name, llvm::ArrayRef<Value*> operands) {
  const llvm::Intrinsic::ID id =
      llvm::Intrinsic::lookupIntrinsicID("llvm.hexagon.V6." + name + ".128B");
  if (id == llvm::Intrinsic::not_intrinsic) throw std::logic_error("HVX has no " + name);
  llvm::Function* intrinsic = llvm::Intrinsic::getOrInsertDeclaration(&emit_.module(), id);
  Registers cast;
  for (const auto [operand, parameter] : llvm::zip(operands, intrinsic->args()))
    cast.push_back(emit_.CreateBitCast(operand, parameter.getType()));
  return emit_.CreateCall(intrinsic, cast);
}

llvm::Type* Hvx::TypeOf(int bytes) const {
  bytes = std::min(bytes, 4);
  return llvm::FixedVectorType::get(emit_.getIntNTy(8 * bytes), kVectorBytes / bytes);
}

Value* Hvx::As(int bytes, Value* vector) { return emit_.CreateBitCast(vector, TypeOf(bytes)); }

Value* Hvx::Half(Value* pair, bool is_high) { return Call(is_high ? "hi" : "lo", pair); }

Lanes Hvx::Splat(Value* scalar, Container container) {
  scalar = emit_.CreateIntCast(scalar, emit_.getIntNTy(8 * container.bytes), container.is_signed);
  if (container.bytes == 8)
    return OfWords(Splat(scalar, {4, false}), Splat(emit_.CreateLShr(scalar, 32), {4, false}));
  return {container.bytes,
          Registers(container.bytes / unit_, emit_.Splat(scalar, kVectorBytes / container.bytes))};
}

Lanes Hvx::Constant(ir::Int128 number, int bytes) {
  return Splat(emit_.getInt64(static_cast<uint64_t>(number)), {bytes, false});
}

Lanes Hvx::LaneNumbers(int bytes) {
  if (bytes == 8) return OfWords(LaneNumbers(4), Constant(0, 4));
  Lanes numbers = {bytes, {}};
  const int count = bytes / unit_;
  for (int first = 0; first < count; ++first) {
    llvm::SmallVector<llvm::Constant*> own;
    for (int lane = first; lane < lanes(); lane += count)
      own.push_back(emit_.getIntN(8 * bytes, lane));
    numbers.registers.push_back(llvm::ConstantVector::get(own));
  }
  return numbers;
}

Lanes Hvx::Widened(int bytes, llvm::function_ref<Value*(size_t)> widen) {
  const size_t count = bytes / 2 / unit_;
  Lanes wide = {bytes, Registers(2 * count)};
  for (size_t i = 0; i < count; ++i) {
    Value* pair = widen(i);
    wide.registers[i] = As(bytes, Half(pair, false));
    wide.registers[i + count] = As(bytes, Half(pair, true));
  }
  return wide;
}

Lanes Hvx::Narrowed(const Lanes& value, llvm::function_ref<Value*(Value*, Value*)> narrow) {
  Lanes narrower = {value.bytes / 2, {}};
  const size_t count = value.registers.size() / 2;
  for (size_t i = 0; i < count; ++i)
    narrower.registers.push_back(
        As(narrower.bytes, narrow(value.registers[i + count], value.registers[i])));
  return narrower;
}

Lanes Hvx::Resize(Lanes value, int bytes, bool is_signed) {
  if (value.bytes == 8 && bytes < 8) value = LowWords(value);
  while (value.bytes > bytes) {
    value = Narrowed(value, [&](Value* odd, Value* even) {
      return Call(value.bytes == 2 ? "vshuffeb" : "vshufeh", {odd, even});
    });
  }
  while (value.bytes < std::min(bytes, 4)) {
    const std::string name = std::string(is_signed ? "vs" : "vz") + (value.bytes == 1 ? "b" : "h");
    value = Widened(2 * value.bytes, [&](size_t i) { return Call(name, value.registers[i]); });
  }
  if (value.bytes == bytes) return value;
  return OfWords(value, is_signed ? Apply(ir::Op::kRightShift, true, value, Filled(value, 31))
                                  : Filled(value, 0));
}

std::pair<Registers, Registers> Hvx::Deal(const Registers& memory, int size) {
  std::pair<Registers, Registers> parts;
  for (size_t i = 0; i < memory.size(); i += 2) {
    Value* pair = Call("vdealvdd", {memory[i + 1], memory[i], emit_.getInt32(-size)});
    parts.first.push_back(Half(pair, false));
    parts.second.push_back(Half(pair, true));
  }
  return parts;
}

Registers Hvx::Separate(const Registers& memory, int size) {
  if (memory.size() == 1) return {As(size, memory[0])};
  const auto [even, odd] = Deal(memory, size);
  Registers parts;
  for (const auto [first, second] : llvm::zip(Separate(even, size), Separate(odd, size)))
    parts.append({first, second});
  return parts;
}

Registers Hvx::Interleave(const Registers& parts, int size) {
  if (parts.size() == 1) return parts;
  std::array<Registers, 2> halves;
  for (size_t i = 0; i < parts.size(); ++i) halves[i % 2].push_back(parts[i]);
  Registers memory;
  for (const auto [even, odd] :
       llvm::zip(Interleave(halves[0], size), Interleave(halves[1], size))) {
    Value* pair = Call("vshuffvdd", {odd, even, emit_.getInt32(-size)});
    memory.append({Half(pair, false), Half(pair, true)});
  }
  return memory;
}

Lanes Hvx::FromMemory(Registers memory, Container item) {
  if (item.bytes == 8) {
    const auto [low, high] = Deal(memory, 4);
    return OfWords({4, Separate(low, 4)}, {4, Separate(high, 4)});
  }
  for (; item.bytes < unit_; item.bytes *= 2) {
    const std::string name =
        std::string(item.is_signed ? "vunpack" : "vunpacku") + (item.bytes == 1 ? "b" : "h");
    memory[0] = Half(Call(name, memory[0]), false);
  }
  return {item.bytes, Separate(memory, item.bytes)};
}

Registers Hvx::ToMemory(const Lanes& value, int size) {
  if (value.bytes == 8) {
    Registers memory;
    for (const auto [low, high] : llvm::zip(Interleave(LowWords(value).registers, 4),
                                            Interleave(HighWords(value).registers, 4)))
      memory.append(Interleave({low, high}, 4));
    return memory;
  }
  Registers memory = Interleave(value.registers, value.bytes);
  if (value.bytes == 4 && size == 1) return {Call("vdealb4w", {memory[0], memory[0]})};
  if (value.bytes > size) return {Call(size == 1 ? "vpackeb" : "vpackeh", {memory[0], memory[0]})};
  return memory;
}

}  // namespace stillframe::codegen::hexagon
