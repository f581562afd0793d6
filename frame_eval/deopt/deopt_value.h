// How to turn what a region leaves in its output slots back into Python objects and frames.
#pragma once

#include <cstdint>
#include <ranges>
#include <vector>

#include <bit>
#include <cmath>
#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/guards/holder.h"
#include "frame_eval/support/python.h"
#include "runtime/dtype.h"

namespace stillframe {

// The forms that a Python value takes in compiled code.
enum class Form : uint8_t {
  kEmpty,      // An unbound variable, or the empty slot beside a callable.
  kUntouched,  // A variable that is never read again, and keeps what it had on entry.
  kConstant,   // `object`
  kInput,      // A real object that is there on entry.
  kObject,     // A real object that the region has come by as it ran. Its value is the address.
  kPythonScalar,
  kNumpyScalar,
  kArray,  // Its item, if it has one, is the real object.
  // One of the items, which are scalars, `None` or empty. Its own value is that item's index.
  kUnion,
  kComplex,  // real, imaginary
  kTuple,
  kList,
  kDict,              // Keys and values in turn.
  kInstance,          // The class, then names and values in turn.
  kSlice,             // start, stop, step
  kRange,             // start, stop, step
  kRangeIterator,     // next, stop, step, first
  kSequenceIterator,  // index, sequence
  kReversed,          // index, sequence
  kEnumerate,         // count, iterator
  kZip,               // iterators; it is strict if it has an `object`
  // What makes it, and the arguments. Once it has started: its function, and its frame's slots.
  kGenerator,
  kFlat,     // The `.flat` of a C-contiguous array, which has not been advanced.
  kSuper,    // class, instance
  kPartial,  // the type, a tuple of its arguments, and one of keywords and values in turn
  kMethod,   // self, and the function if it has Python code; `object` is the name
  kCell,     // contents
  // `object` is the code. The items are a real function with the same globals, and then each
  // `cpython::FunctionPart`, which may be empty.
  kFunction,
};

// What the caller of an inlined function does with its result.
enum class ResultUse : uint8_t {
  kPush,
  kDrop,
  kInitialize,  // It must be `None`. The new instance is on the stack.
  // Of an operator's method. Both operands are on the stack, in case it is `NotImplemented`.
  kLeftOperand,
  kRightOperand,
  kInequality,  // Of `__eq__`.
  kLength,
  kMembership,  // The instruction says whether it is negated.
  // For a loop. The generator as it is afterwards and the item. At its end nothing, or its result
  // for a `yield from`.
  kNextItem,
  // The result must be a bool, or a length, and the instruction then runs again on
  // that.
  kTruth,  // The object is on the stack.
  kTruthOfLength,
  kOperand,  // Any result, for the same. Only generators give one, and they get no real frame.
};

constexpr int KeptOperands(ResultUse use) {
  if (use == ResultUse::kTruth) return 1;
  return use >= ResultUse::kLeftOperand && use <= ResultUse::kInequality ? 2 : 0;
}
constexpr bool RepeatsInstruction(ResultUse use) { return use >= ResultUse::kTruth; }

struct DeoptValue {
  Form form = Form::kEmpty;
  DType dtype = DType::kInt64;
  int rank = 0;
  int index = 0;               // Of the input, or of the first output slot.
  bool may_be_loaded = false;  // A number that no arithmetic need have made.
  bool is_constant = false;    // Likewise, but one that cannot be an input.
  bool is_locked = false;      // See `capture::core::AbstractValue`.
  bool is_named = false;       // A tuple whose class comes before its items.
  int shape = -1;              // Of an operand that can be native; see `heap::Shape`.
  PyRef object = {};
  std::vector<int> items = {};
  const cpython::Bytecode* suspended = nullptr;  // A generator's, which goes on at `index`.
};

constexpr int64_t BitsOfInfinity(DType dtype) {
  return dtype == DType::kFloat64   ? 0x7ff0000000000000
         : dtype == DType::kFloat32 ? 0x7f800000
                                    : 0x7c00;
}

// `slot` may have anything above the bits of the float.
constexpr int64_t MagnitudeOfFloat(DType dtype, int64_t slot) {
  return slot & (INT64_MAX >> (64 - (8 * SizeOf(dtype))));
}

constexpr bool IsNan(DType dtype, int64_t slot) {
  return IsFloat(dtype) && MagnitudeOfFloat(dtype, slot) > BitsOfInfinity(dtype);
}

// `x is math.inf` and `nan in values` go by identity, so such a float that passes through compiled
// code has to come out as the object that it went in as.
inline bool MayBeSentinel(const DeoptValue& deopt_value, const int64_t* slots) {
  return deopt_value.may_be_loaded && IsFloat(deopt_value.dtype) &&
         MagnitudeOfFloat(deopt_value.dtype, slots[deopt_value.index]) >=
             BitsOfInfinity(deopt_value.dtype);
}

// Those of a tuple's items, or of the values of an instance's attributes.
inline auto FieldValues(const DeoptValue& deopt_value) {
  const int step = deopt_value.form == Form::kInstance ? 2 : 1;
  const int first = step == 2 ? 2 : deopt_value.is_named ? 1 : 0;
  const int count = (static_cast<int>(deopt_value.items.size()) - first + step - 1) / step;
  return std::views::iota(0, count) | std::views::transform([&deopt_value, first, step](int i) {
           return deopt_value.items[first + (i * step)];
         });
}

// Recipes are named by their index, so a value that occurs twice is made once.
struct SnapshotPlan {
  struct Frame {
    int function;
    // An outer frame is at the call of the next, with the callable and the arguments popped.
    int position;
    ResultUse use;
    std::vector<int> slots;
  };

  // An assignment that compiled code has only noted.
  struct Write {
    Holder holder;
    PyRef name;
    int value;
    mutable Attribute attribute{name.get()};
  };

  std::vector<DeoptValue> deopt_values;
  std::vector<Write> writes;
  std::vector<Frame> frames;  // From the outermost; none for a return.
  std::vector<int> values;    // The result of a return, or the operands of an operation.
};

}  // namespace stillframe
