// Represents vectors of integers in HVX registers, and emits the operations on them.
//
// All values of a loop have the same number of lanes: as many as one register holds of the loop's
// narrowest type, whose size is the `unit`. A wider value takes P registers, of which register p
// holds the lanes p, p + P, and so on. The widening and narrowing instructions use that layout, so
// lanes are shuffled only on their way between memory and registers. HVX has no 64-bit lanes, so
// such a value is the registers of its low 32-bit words, followed by those of its high words.
#pragma once

#include <string>

#include "codegen/llvm/emitter.h"
#include "codegen/targets/hexagon/facts.h"
#include "runtime/device/protocol.h"

namespace stillframe::codegen::hexagon {

using runtime::protocol::kVectorBytes;
using Registers = llvm::SmallVector<llvm::Value*, 4>;

// A value whose lanes have `bytes` bytes each.
struct Lanes {
  int bytes = 0;
  Registers registers;
};

// A condition for lanes of `bytes` bytes. Lanes of 8 bytes use the mask for 4.
struct Mask {
  int bytes = 0;
  Registers registers;
};

class Hvx {
 public:
  Hvx(Emitter& emit, int unit) : emit_(emit), unit_(unit) {}

  int unit() const { return unit_; }
  int lanes() const { return kVectorBytes / unit_; }

  // hvx.cc
  // Calls the intrinsic `llvm.hexagon.V6.<name>.128B`, and bit-casts the operands to its types.
  llvm::Value* Call(const std::string& name, llvm::ArrayRef<llvm::Value*> operands);
  // Reinterprets a register as lanes of that size.
  llvm::Value* As(int bytes, llvm::Value* vector);
  llvm::Value* Half(llvm::Value* pair, bool is_high);
  llvm::Type* TypeOf(int bytes) const;

  Lanes Splat(llvm::Value* scalar, Container container);
  Lanes Constant(ir::Int128 number, int bytes);
  Lanes LaneNumbers(int bytes);
  // Extends or truncates each lane. `is_signed` describes the value before the change.
  Lanes Resize(Lanes value, int bytes, bool is_signed);
  // Builds a value with lanes of `bytes` from one of half that width. `widen(i)` must return the
  // pair of registers that register i widens to.
  Lanes Widened(int bytes, llvm::function_ref<llvm::Value*(size_t)> widen);
  // Halves the width of a value. `narrow` must merge a register of odd lanes and one of even lanes.
  Lanes Narrowed(const Lanes& value,
                 llvm::function_ref<llvm::Value*(llvm::Value*, llvm::Value*)> narrow);

  // These convert from and to registers that hold the items in memory order. Items that are smaller
  // than the unit fill only part of one register.
  Lanes FromMemory(Registers memory, Container item);
  Registers ToMemory(const Lanes& value, int size);
  int RegistersInMemory(int size) const { return std::max(size / unit_, 1); }
  // Separates the items at even positions from those at odd positions.
  std::pair<Registers, Registers> Deal(const Registers& memory, int size);
  // `Interleave` takes an item from each part in turn, and `Separate` is its inverse.
  Registers Interleave(const Registers& parts, int size);
  Registers Separate(const Registers& memory, int size);

  // hvx_arithmetic.cc. The operands must have the same width. Lanes of one byte cannot be
  // multiplied or shifted.
  Lanes Apply(ir::Op op, bool is_signed, const Lanes& a, const Lanes& b);
  Mask Compare(ir::Op op, bool is_signed, const Lanes& a, const Lanes& b);
  Lanes Select(const Mask& mask, const Lanes& if_true, const Lanes& if_false);
  // Multiplies signed 32-bit lanes into 64-bit ones.
  Lanes LongProduct(const Lanes& a, const Lanes& b);
  // Combines all the lanes into a scalar of their size.
  llvm::Value* Fold(ir::Op op, bool is_signed, Lanes value);

 private:
  Lanes ApplyToLong(ir::Op op, bool is_signed, const Lanes& a, const Lanes& b);
  Lanes ShiftLong(ir::Op op, bool is_signed, const Lanes& value, const Lanes& count);
  Lanes Filled(const Lanes& like, int64_t number);

  Emitter& emit_;
  int unit_;
};

// These take a value with 64-bit lanes apart into 32-bit words, and put one together.
Lanes LowWords(const Lanes& value);
Lanes HighWords(const Lanes& value);
Lanes OfWords(Lanes low, const Lanes& high);

}  // namespace stillframe::codegen::hexagon
