// The small instruction set that capture interprets. One decoder for each CPython version produces
// it. An instruction has the stack effect of the bytecode that it stands for, so that the
// interpreter can take over before any of them.
#pragma once

#include <cstdint>
#include <vector>

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

enum class Opcode : uint8_t {
  kNop,
  kUnsupported,

  // `argument` is a slot of the frame.
  kLoadLocal,
  kStoreLocal,
  kDeleteLocal,
  kMakeCell,
  kLoadFromCell,
  kStoreInCell,

  kCopyClosure,    // Into the last `argument` slots.
  kLoadConstant,   // `object`
  kLoadGlobal,     // `object` is the name. With `flag`, an empty slot is pushed first.
  kLoadAttribute,  // Likewise.
  kStoreGlobal,
  kStoreAttribute,
  kPushEmpty,
  kPop,
  kCopy,  // `argument` counts from the top, which is 1.
  kSwap,

  kOperator,  // `argument` is an `Operator`. With `flag`, in place.
  kNot,
  kIs,  // With `flag`, negated.
  kContains,
  kGetItem,
  kSetItem,

  // `argument` is a number of items.
  kBuildTuple,
  kBuildList,
  kBuildSlice,
  kBuildDict,
  kBuildDictWithKeys,
  kUnpack,
  // `argument` is where the container is, from the top, once the operand is popped.
  kAppendToList,
  kExtendList,
  kMergeDict,
  kListToTuple,

  kGetIterator,
  kForNext,  // Pops the iterator and jumps when it is exhausted.
  kJump,
  // These jump if the test gives `flag`.
  kJumpIfTruth,
  kJumpIfNone,
  kJumpOrPop,  // On truth, keeping the value if it jumps.

  // Below `argument` arguments lie an empty slot and the callable. `object` names the keywords.
  kCall,
  kCallUnpacked,  // With `flag`, a dict of keywords is on top.
  kMakeFunction,  // `argument` has the `k…OnStack` bits.
  kReturn,
  kRaise,
};

inline constexpr int kDefaultsOnStack = 1;
inline constexpr int kKeywordDefaultsOnStack = 2;
inline constexpr int kAnnotationsOnStack = 4;
inline constexpr int kClosureOnStack = 8;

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
  PyObject* object = nullptr;  // Owned by the code object.
  const char* construct = "";  // What an unsupported instruction is part of, for users.
  int target = kNoPosition;
  int handler = kNoPosition;  // Where an exception goes.
  int line = 0;
  // In code units: where the interpreter resumes, and where it is while the instruction runs.
  int first_unit = 0;
  int main_unit = 0;
};

// Empty if memory ran out.
std::vector<Instruction> Decode(PyCodeObject* code);

}  // namespace stillframe::cpython
