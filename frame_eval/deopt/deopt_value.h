// Describes how to turn a region's output slots back into Python objects and frames.
//
// Compiled code keeps numbers unboxed and never builds a virtual object, so at an exit it leaves
// only raw words. Capture records a `SnapshotPlan` for each snapshot, and `Materializer` follows it
// at run time. The operands of an operation on objects are described in the same way.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <ranges>
#include <vector>

#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/guards/guard.h"
#include "frame_eval/guards/holder.h"
#include "frame_eval/support/python.h"
#include "runtime/dtype.h"

namespace stillframe {

// The forms that a Python value takes in compiled code. For a compound form, the comment lists its
// items in order.
enum class Form : uint8_t {
  kEmpty,      // An unbound variable, or the empty slot beside a callable.
  kUntouched,  // A variable that is never read again, and keeps what it had on entry.
  kConstant,   // The object in `object`.
  kInput,      // A real object that is there on entry.
  kObject,     // A real or unboxed object that is obtained at run time. Its value is the address.
  kPythonScalar,
  kNumpyScalar,
  kArray,  // Its item, if it has one, is the real object.
  // A tagged union. The items are scalars, `None` or empty, and its value is the index of one.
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
  // The callable that makes the generator, then its arguments. For a generator that has started:
  // its function, then the slots of its frame.
  kGenerator,
  kFlat,     // The `.flat` of a C-contiguous array, which has not been advanced.
  kSuper,    // class, instance
  kPartial,  // the type, a tuple of its arguments, a tuple of keywords and values in turn
  kMethod,   // self, and the function if it has Python code; `object` is the name
  kCell,     // contents
  // `object` is the code. The items are a real function with the same globals, and then each
  // `cpython::FunctionPart`, which may be empty.
  kFunction,
};

// Whether the value is a real object that exists whether or not compiled code needs it.
constexpr bool IsRealObject(Form form) {
  return form == Form::kConstant || form == Form::kInput || form == Form::kObject;
}
constexpr bool IsMutableContainer(Form form) {
  return form == Form::kList || form == Form::kDict || form == Form::kInstance;
}
// Whether it is an iterator whose first item is its position.
constexpr bool IsIndexingIterator(Form form) {
  return form == Form::kRangeIterator || form == Form::kSequenceIterator || form == Form::kReversed;
}
constexpr bool IsIterator(Form form) {
  return IsIndexingIterator(form) || form == Form::kEnumerate || form == Form::kZip ||
         form == Form::kGenerator;
}
constexpr bool HasNoValue(Form form) { return form == Form::kEmpty || form == Form::kUntouched; }
// Whether materialising it makes at most a Python number.
constexpr bool IsCheapToBox(Form form) {
  return HasNoValue(form) || IsRealObject(form) || form == Form::kPythonScalar;
}

// What the caller of an inlined function does with its result.
enum class ResultUse : uint8_t {
  kPush,
  kDrop,
  kInitialize,  // The result of `__init__` must be `None`. The new instance is on the stack.
  // The function is the operator method of that operand. Both operands stay on the stack, in case
  // the result is `NotImplemented`.
  kLeftOperand,
  kRightOperand,
  kInequality,  // The same for an `__eq__` that serves `!=`, so the result is negated.
  kLength,      // The result of `__len__` must be a valid length.
  kMembership,  // The result of `__contains__` becomes a bool, which `not in` negates.
  // The function is a generator that feeds a loop. A `yield` gives the suspended generator and the
  // item. A `return` gives nothing, except that `yield from` gets the result.
  kNextItem,
  // The function is the `__next__` of a loop's iterator, and a `StopIteration` ends that loop.
  kItemOfIterator,
  kIterator,  // The result of `__iter__` must be an iterator. The object is still on the stack.
  // For the rest, the result replaces an operand, and the caller's instruction runs again.
  kTruth,          // The result of `__bool__` must be a bool. The object is still on the stack.
  kTruthOfLength,  // The result of `__len__` must be a valid length.
  kOperand,        // Any result will do. Only generators give one, and they get no real frame.
};

// How many operands stay on the caller's stack during the call.
constexpr int KeptOperands(ResultUse use) {
  if (use == ResultUse::kTruth || use == ResultUse::kIterator) return 1;
  return use == ResultUse::kLeftOperand || use == ResultUse::kRightOperand ||
                 use == ResultUse::kInequality
             ? 2
             : 0;
}
constexpr bool RepeatsInstruction(ResultUse use) {
  return use == ResultUse::kTruth || use == ResultUse::kTruthOfLength || use == ResultUse::kOperand;
}

// Says how to build one Python value. `Form` tells which of the members apply.
struct DeoptValue {
  Form form = Form::kEmpty;
  DType dtype = DType::kInt64;
  int rank = 0;
  int index = 0;  // The number of the input, or of the first output slot.
  // The number may have been loaded from an object and not computed, so it may have an identity.
  bool may_be_loaded = false;
  bool is_constant = false;  // The number is a constant of the graph, so it is not an input.
  bool is_locked = false;    // The array is a view that is read-only even if its base is not.
  bool is_named = false;     // The tuple is a named tuple, and its class is the first item.
  int shape = -1;            // The number of its `heap::Shape`, for an operand that can be unboxed.
  PyRef object = {};
  std::vector<int> items = {};  // Indices into `SnapshotPlan::deopt_values`.
  // The code of a generator that has started. It resumes at the instruction `index`.
  const cpython::Bytecode* suspended = nullptr;
};

// Whether the value is an infinity that may have been loaded from an object. A test such as
// `x is math.inf` compares identities, so it has to leave compiled code as that object.
inline bool MayBeSentinel(const DeoptValue& deopt_value, const int64_t* slots) {
  return deopt_value.may_be_loaded && IsFloat(deopt_value.dtype) &&
         MagnitudeOfFloat(deopt_value.dtype, slots[deopt_value.index]) ==
             BitsOfInfinity(deopt_value.dtype);
}

// Whether the value is a float whose only item is the object that it was loaded from, if any. A NaN
// keeps its identity only in this way, since arithmetic on one gives the same bits again.
inline bool HasBox(const DeoptValue& deopt_value) {
  return (deopt_value.form == Form::kPythonScalar || deopt_value.form == Form::kNumpyScalar) &&
         !deopt_value.items.empty();
}

// The indices of the values that make up a tuple's items or an instance's attributes.
inline auto FieldValues(const DeoptValue& deopt_value) {
  const int step = deopt_value.form == Form::kInstance ? 2 : 1;
  const int first = step == 2 ? 2 : deopt_value.is_named ? 1 : 0;
  const int count = (static_cast<int>(deopt_value.items.size()) - first + step - 1) / step;
  return std::views::iota(0, count) | std::views::transform([&deopt_value, first, step](int i) {
           return deopt_value.items[first + (i * step)];
         });
}

// Everything that has to be built for one snapshot. Values refer to each other by their index in
// `deopt_values`, so one that occurs twice is built once.
struct SnapshotPlan {
  struct Frame {
    int function;
    // An outer frame is at its call of the next frame, with the callable and the arguments popped.
    int position;
    ResultUse use;
    std::vector<int> slots;
  };

  // An assignment that compiled code has deferred until the exit.
  struct Write {
    Holder holder;
    PyRef name;
    int value;
    mutable Attribute attribute{name.get()};
  };

  std::vector<DeoptValue> deopt_values;
  std::vector<Write> writes;
  std::vector<Frame> frames;  // The outermost is first. A return has none.
  std::vector<int> values;    // The result of a return, or the operands of an operation.
};

// Returns the handle in the box of a NaN or an infinity, or else null.
inline PyObject* BoxOf(const SnapshotPlan& plan, const DeoptValue& number, const int64_t* slots) {
  if (!HasBox(number) ||
      MagnitudeOfFloat(number.dtype, slots[number.index]) < BitsOfInfinity(number.dtype))
    return nullptr;
  return std::bit_cast<PyObject*>(slots[plan.deopt_values[number.items[0]].index]);
}

}  // namespace stillframe
