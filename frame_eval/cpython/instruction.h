// The small instruction set that capture and the stepper interpret, whatever CPython's version. One
// bytecode becomes one or a few instructions which together have its stack effect, so that the
// interpreter can take over before the first of them.
#pragma once

#include <cstdint>
#include <vector>

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

enum class Opcode : uint8_t {
  kNop,
  kUnsupported,  // Only the interpreter can run it.

  // `argument` is a slot of the frame.
  kLoadLocal,
  kTakeLocal,  // Leaves it unbound, as it may already be.
  kStoreLocal,
  kDeleteLocal,
  kMakeCell,
  kLoadFromCell,
  kStoreInCell,
  kClearCell,
  kCopyClosure,  // Into the last `argument` slots.

  kLoadConstant,  // `object`

  // `object` is the name.
  kLoadGlobal,
  kStoreGlobal,
  kDeleteGlobal,
  kLoadAttribute,
  kStoreAttribute,
  kDeleteAttribute,
  kLoadSpecial,  // A method of the operand's class, bound.
  kImport,
  kImportFrom,

  kLoadClassBuilder,
  kRequireContext,  // Raises unless the top of the stack is a context manager.
  kCallSuper,       // Pops `super`, a class and an instance. With `flag`, they are its arguments.

  kPushEmpty,  // Below the top `argument` values.
  kPop,
  kCopy,  // `argument` counts from the top, which is 1.
  kSwap,

  kOperator,  // `argument` is an `Operator`. With `flag`, in place.
  kToBool,    // With `flag`, these three are negated.
  kIs,
  kContains,
  kGetItem,
  kSetItem,
  kDeleteItem,
  kConvert,  // `argument` is 1 for `str`, 2 for `repr` and 3 for `ascii`.
  kFormat,   // With `flag`, a specification is on top.

  // `argument` is a number of items.
  kBuildTuple,
  kBuildList,
  kBuildSet,
  kBuildSlice,
  kBuildString,
  kBuildDict,
  kBuildDictWithKeys,
  kUnpack,
  kUnpackStar,  // Those before the star are in the low byte, and those after it above.

  // `argument` is where the container is, from the top, once the operands are popped.
  kAppendToList,
  kAddToSet,
  kAddToDict,
  kExtendList,
  kUpdateSet,
  kUpdateDict,
  kMergeDict,  // A key may not be there already.
  kListToTuple,

  // These keep the subject. The last two push a tuple of its parts, or `None`.
  kGetLength,
  kHasTypeFlag,  // `argument`
  kMatchKeys,
  kMatchClass,  // Pops the subject, a class and names. `argument` counts the positional patterns.

  kGetIterator,
  // The iterator is the lowest of the top `argument` slots. When it is exhausted, pops them and
  // jumps. With `flag` it is a `yield from`, and then pushes what the iterator has returned.
  kForNext,
  kJump,
  // These jump if the test gives `flag`.
  kJumpIfTruth,
  kJumpIfNone,
  kJumpOrPop,  // On truth, keeping the value if it jumps.

  // Below `argument` arguments lie two slots: the callable and an empty one in either order, or the
  // callable and one more argument. `object` names the keywords.
  kCall,
  kCallUnpacked,  // With `flag`, a dict of keywords or an empty slot is on top.
  kMakeFunction,
  kSetFunctionPart,  // `argument` is a `FunctionPart`, which lies below the function.
  kReturn,
  kStartGenerator,
  kYield,

  kRaise,    // With `argument` operands.
  kReraise,  // Unless `argument` is 0, the place of the first raise is that far below.
  kPushException,
  kPopException,
  kMatchException,
  kExitWithException,  // `argument` is where `__exit__` is, from the top.
};

enum class FunctionPart : uint8_t {
  kDefaults,
  kKeywordDefaults,
  kAnnotations,
  kClosure,
  kAnnotator,
};
inline constexpr int kFunctionPartCount = 5;

enum class Operator : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kRemainder,
  kPower,
  kMatmul,
  kAnd,
  kOr,
  kXor,
  kLeftShift,
  kRightShift,
  // In the order of `Py_LT` and the rest.
  kLess,
  kLessEqual,
  kEqual,
  kNotEqual,
  kGreater,
  kGreaterEqual,
  // Unary from here on.
  kNegative,
  kPositive,
  kInvert,
  kAbsolute,
};

inline constexpr int kNoPosition = -1;

// A position is an index into a function's instructions.
struct Instruction {
  Opcode opcode = Opcode::kNop;
  int argument = 0;
  bool flag = false;
  PyObject* object = nullptr;  // Lives as long as the code object.
  int target = kNoPosition;

  // Where an exception goes, how much of the stack stays, and whether the place is pushed.
  int handler = kNoPosition;
  int handler_depth = 0;
  bool handler_takes_place = false;

  int line = 0;
  bool is_resumable = true;  // It is the first of its bytecode.
  // In code units: where the interpreter resumes, and where it is while the instruction runs.
  int first_unit = 0;
  int main_unit = 0;

  bool is_yield_from() const { return opcode == Opcode::kForNext && flag; }
};

// Empty if memory ran out.
std::vector<Instruction> Decode(PyCodeObject* code);

}  // namespace stillframe::cpython
