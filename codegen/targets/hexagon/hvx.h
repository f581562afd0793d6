// Integers in HVX registers.
//
// All values of a loop have the same lanes: as many as a register holds of the loop's narrowest
// type, its `unit`. A wider value takes several registers, and of P of them the pth has the lanes
// p, p + P, and so on. That is how the widening and narrowing instructions have them, so lanes move
// only between memory and registers. No instruction has 64 bits: the low words come first, then the
// high ones.
#pragma once

#include <string>

#include "codegen/llvm/emitter.h"
#include "codegen/targets/hexagon/facts.h"
#include "runtime/device/protocol.h"

namespace stillframe::codegen::hexagon {

using runtime::protocol::kVectorBytes;
using Registers = llvm::SmallVector<llvm::Value*, 4>;

struct Lanes {
  int bytes = 0;
  Registers registers;
};

// For lanes of 8 bytes it is that for 4.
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
  // By the name of LLVM's intrinsic. A register of any type is taken.
  llvm::Value* Call(const std::string& name, llvm::ArrayRef<llvm::Value*> operands);
  llvm::Value* As(int bytes, llvm::Value* vector);
  llvm::Value* Half(llvm::Value* pair, bool is_high);
  llvm::Type* TypeOf(int bytes) const;

  Lanes Splat(llvm::Value* scalar, Container container);
  Lanes Constant(ir::Int128 number, int bytes);
  Lanes LaneNumbers(int bytes);
  // It wraps. `is_signed` is of the value as it comes.
  Lanes Resize(Lanes value, int bytes, bool is_signed);
  // `widen` gives a pair of registers for each of so many, by its number.
  Lanes Widened(int bytes, llvm::function_ref<llvm::Value*(size_t)> widen);
  // `narrow` makes one register of those with the odd and the even lanes.
  Lanes Narrowed(const Lanes& value,
                 llvm::function_ref<llvm::Value*(llvm::Value*, llvm::Value*)> narrow);

  // The registers have the items in the order of memory. Those of less than a unit fill only part
  // of one.
  Lanes FromMemory(Registers memory, Container item);
  Registers ToMemory(const Lanes& value, int size);
  int RegistersInMemory(int size) const { return std::max(size / unit_, 1); }
  // Parts the items at even and at odd places.
  std::pair<Registers, Registers> Deal(const Registers& memory, int size);
  // The first takes an item from each part in turn, and the second is its inverse.
  Registers Interleave(const Registers& parts, int size);
  Registers Separate(const Registers& memory, int size);

  // hvx_arithmetic.cc. Operands have one size, and bytes are neither multiplied nor shifted.
  Lanes Apply(ir::Op op, bool is_signed, const Lanes& a, const Lanes& b);
  Mask Compare(ir::Op op, bool is_signed, const Lanes& a, const Lanes& b);
  Lanes Select(const Mask& mask, const Lanes& if_true, const Lanes& if_false);
  // Of signed words.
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

Lanes LowWords(const Lanes& value);
Lanes HighWords(const Lanes& value);
Lanes OfWords(Lanes low, const Lanes& high);

}  // namespace stillframe::codegen::hexagon
