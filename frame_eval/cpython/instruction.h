// Defines the small instruction set that capture and our interpreter work on.
//
// CPython's bytecode changes with every version, and this set hides that. One bytecode becomes one
// or a few instructions which together have its stack effect, so CPython can take over a frame just
// before the first of them.
#pragma once

#include <cstdint>
#include <vector>

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

enum class Opcode : uint8_t {
  kNop,
  kUnsupported,  // Only CPython can run it.

  // `argument` is a slot of the frame.
  kLoadLocal,
  kTakeLocal,  // Pushes the local, or an empty slot if it is unbound, and leaves it unbound.
  kStoreLocal,
  kDeleteLocal,
  kMakeCell,
  kLoadFromCell,
  kStoreInCell,
  kClearCell,
  kCopyClosure,  // Copies the function's cells into the last `argument` slots.

  kLoadConstant,  // Pushes `object`.

  // `object` is the name.
  kLoadGlobal,
  kStoreGlobal,
  kDeleteGlobal,
  kLoadAttribute,
  kStoreAttribute,
  kDeleteAttribute,
  kLoadSpecial,  // Looks a method up in the operand's class, and binds it.
  kImport,
  kImportFrom,

  kLoadClassBuilder,
  kRequireContext,  // Raises unless the top of the stack is a context manager.
  // Pops `super`, a class and an instance, and calls `super`. Only with `flag` does it pass them.
  kCallSuper,

  kPushEmpty,  // Inserts an empty slot below the top `argument` values.
  kPop,
  kCopy,  // `argument` counts from the top, which is 1.
  kSwap,

  kOperator,  // `argument` is an `Operator`. With `flag`, it works in place.
  kToBool,    // With `flag`, this and the next two negate their result.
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
  // The low byte of `argument` counts the targets before the star, and the rest those after it.
  kUnpackStar,

  // `argument` is the container's depth in the stack, once the operands are popped.
  kAppendToList,
  kAddToSet,
  kAddToDict,
  kExtendList,
  kUpdateSet,
  kUpdateDict,
  kMergeDict,  // Raises if a key is there already.
  kListToTuple,

  // These serve `match`. All but the last leave the subject on the stack. The last two push a tuple
  // of its parts, or `None` if it does not match.
  kGetLength,
  kHasTypeFlag,  // `argument` is the flag.
  kMatchKeys,
  kMatchClass,  // Pops the subject, a class and names. `argument` counts the positional patterns.

  kGetIterator,
  // Pushes the next item of the iterator, which is the lowest of the top `argument` slots. When
  // that is exhausted, it pops those slots and jumps. With `flag` it is a `yield from`, and then
  // also pushes what the iterator has returned.
  kForNext,
  kJump,
  // These jump if the result of their test equals `flag`.
  kJumpIfTruth,
  kJumpIfNone,
  kJumpOrPop,  // Tests for truth, and keeps the value on the stack if it jumps.

  // Below `argument` arguments lie two slots: the callable and an empty one in either order, or the
  // callable and one more argument. `object` names the keywords.
  kCall,
  kCallUnpacked,  // With `flag`, a dict of keywords or an empty slot is on top.
  kMakeFunction,
  kSetFunctionPart,  // `argument` is a `FunctionPart`, which lies below the function.
  kReturn,
  kStartGenerator,
  kYield,

  kRaise,  // It has `argument` operands.
  // Unless `argument` is 0, it is the depth of the place of the first raise; see `Frame::Place`.
  kReraise,
  kPushException,
  kPopException,
  kMatchException,
  kExitWithException,  // Calls `__exit__`, which lies at depth `argument` in the stack.
};

// Each of these groups stands together in the enumeration.
constexpr bool AddsToContainer(Opcode opcode) {
  return opcode >= Opcode::kAppendToList && opcode <= Opcode::kMergeDict;
}
constexpr bool BuildsOrUnpacks(Opcode opcode) {
  return opcode >= Opcode::kConvert && opcode <= Opcode::kListToTuple;
}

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

  // An exception here goes to `handler`, with the stack cut to `handler_depth`. If the handler
  // takes a place (see `Frame::Place`), that is pushed below the exception.
  int handler = kNoPosition;
  int handler_depth = 0;
  bool handler_takes_place = false;

  int line = 0;
  bool is_resumable = true;  // It is the first of its bytecode, so CPython can take over here.
  // These are offsets in CPython's code units. CPython resumes at the first, which includes any
  // prefixes, and its instruction pointer is at the second while the instruction runs.
  int first_unit = 0;
  int main_unit = 0;

  bool is_yield_from() const { return opcode == Opcode::kForNext && flag; }
};

// Returns no instructions if memory runs out.
std::vector<Instruction> Decode(PyCodeObject* code);

}  // namespace stillframe::cpython
