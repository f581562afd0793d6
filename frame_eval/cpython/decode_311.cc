// The decoder for CPython 3.11.
#include "frame_eval/cpython/instruction.h"

#if PY_VERSION_HEX >> 16 == 0x030B

#include <opcode.h>

#include <algorithm>
#include <array>
#include <span>

namespace stillframe::cpython {
namespace {

// In the order of the `NB_…` constants.
constexpr std::array kBinaryOperators = {
    Operator::kAdd,    Operator::kAnd,        Operator::kFloorDivide, Operator::kLeftShift,
    Operator::kMatmul, Operator::kMultiply,   Operator::kRemainder,   Operator::kOr,
    Operator::kPower,  Operator::kRightShift, Operator::kSubtract,    Operator::kDivide,
    Operator::kXor};

const char* ConstructOf(int opcode) {
  switch (opcode) {
    case DELETE_ATTR:
    case DELETE_DEREF:
    case DELETE_GLOBAL:
    case DELETE_SUBSCR:
      return "this form of `del`";
    case FORMAT_VALUE:
    case BUILD_STRING:
      return "string formatting";
    case BEFORE_WITH:
      return "a `with` statement";
    case IMPORT_NAME:
      return "an import inside a function";
    case RETURN_GENERATOR:
      return "a generator or coroutine";
    case LOAD_BUILD_CLASS:
      return "a class definition";
    case BUILD_SET:
      return "a set";
    case UNPACK_EX:
      return "unpacking with a star";
    case MATCH_CLASS:
    case MATCH_MAPPING:
    case MATCH_SEQUENCE:
      return "a `match` statement";
    default:
      return "this kind of statement";
  }
}

// Targets are in code units here. `next` is the unit after the instruction.
Instruction Translate(PyCodeObject* code, int opcode, int argument, int next) {
  const auto plain = [&](Opcode to, bool flag = false) { return Instruction{to, argument, flag}; };
  const auto with_operator = [](Operator op, bool in_place = false) {
    return Instruction{Opcode::kOperator, static_cast<int>(op), in_place};
  };
  const auto named = [&](Opcode to, int name, bool flag) {
    return Instruction{to, 0, flag, PyTuple_GET_ITEM(code->co_names, name)};
  };
  const auto jump = [&](Opcode to, int direction, bool flag = false) {
    return Instruction{.opcode = to, .flag = flag, .target = next + (direction * argument)};
  };
  switch (opcode) {
      // clang-format off
    case NOP:
    case RESUME:                        return plain(Opcode::kNop);
    case LOAD_FAST:
    case LOAD_CLOSURE:                  return plain(Opcode::kLoadLocal);
    case STORE_FAST:                    return plain(Opcode::kStoreLocal);
    case DELETE_FAST:                   return plain(Opcode::kDeleteLocal);
    case MAKE_CELL:                     return plain(Opcode::kMakeCell);
    case LOAD_DEREF:                    return plain(Opcode::kLoadFromCell);
    case STORE_DEREF:                   return plain(Opcode::kStoreInCell);
    case COPY_FREE_VARS:                return plain(Opcode::kCopyClosure);
    case LOAD_GLOBAL:                   return named(Opcode::kLoadGlobal, argument >> 1, (argument & 1) != 0);
    case LOAD_ATTR:                     return named(Opcode::kLoadAttribute, argument, false);
    case LOAD_METHOD:                   return named(Opcode::kLoadAttribute, argument, true);
    case STORE_GLOBAL:                  return named(Opcode::kStoreGlobal, argument, false);
    case STORE_ATTR:                    return named(Opcode::kStoreAttribute, argument, false);
    case PUSH_NULL:                     return plain(Opcode::kPushEmpty);
    case POP_TOP:                       return plain(Opcode::kPop);
    case COPY:                          return plain(Opcode::kCopy);
    case SWAP:                          return plain(Opcode::kSwap);
    case UNARY_POSITIVE:                return with_operator(Operator::kPositive);
    case UNARY_NEGATIVE:                return with_operator(Operator::kNegative);
    case UNARY_INVERT:                  return with_operator(Operator::kInvert);
    case UNARY_NOT:                     return plain(Opcode::kNot);
    case IS_OP:                         return plain(Opcode::kIs, argument != 0);
    case CONTAINS_OP:                   return plain(Opcode::kContains, argument != 0);
    case BINARY_SUBSCR:                 return plain(Opcode::kGetItem);
    case STORE_SUBSCR:                  return plain(Opcode::kSetItem);
    case BUILD_TUPLE:                   return plain(Opcode::kBuildTuple);
    case BUILD_LIST:                    return plain(Opcode::kBuildList);
    case BUILD_SLICE:                   return plain(Opcode::kBuildSlice);
    case BUILD_MAP:                     return plain(Opcode::kBuildDict);
    case BUILD_CONST_KEY_MAP:           return plain(Opcode::kBuildDictWithKeys);
    case UNPACK_SEQUENCE:               return plain(Opcode::kUnpack);
    case LIST_APPEND:                   return plain(Opcode::kAppendToList);
    case LIST_EXTEND:                   return plain(Opcode::kExtendList);
    case DICT_MERGE:                    return plain(Opcode::kMergeDict);
    case LIST_TO_TUPLE:                 return plain(Opcode::kListToTuple);
    case GET_ITER:                      return plain(Opcode::kGetIterator);
    case FOR_ITER:                      return jump(Opcode::kForNext, 1);
    case JUMP_FORWARD:                  return jump(Opcode::kJump, 1);
    case JUMP_BACKWARD:
    case JUMP_BACKWARD_NO_INTERRUPT:    return jump(Opcode::kJump, -1);
    case POP_JUMP_FORWARD_IF_TRUE:      return jump(Opcode::kJumpIfTruth, 1, true);
    case POP_JUMP_FORWARD_IF_FALSE:     return jump(Opcode::kJumpIfTruth, 1, false);
    case POP_JUMP_BACKWARD_IF_TRUE:     return jump(Opcode::kJumpIfTruth, -1, true);
    case POP_JUMP_BACKWARD_IF_FALSE:    return jump(Opcode::kJumpIfTruth, -1, false);
    case POP_JUMP_FORWARD_IF_NONE:      return jump(Opcode::kJumpIfNone, 1, true);
    case POP_JUMP_FORWARD_IF_NOT_NONE:  return jump(Opcode::kJumpIfNone, 1, false);
    case POP_JUMP_BACKWARD_IF_NONE:     return jump(Opcode::kJumpIfNone, -1, true);
    case POP_JUMP_BACKWARD_IF_NOT_NONE: return jump(Opcode::kJumpIfNone, -1, false);
    case JUMP_IF_TRUE_OR_POP:           return jump(Opcode::kJumpOrPop, 1, true);
    case JUMP_IF_FALSE_OR_POP:          return jump(Opcode::kJumpOrPop, 1, false);
    case CALL:                          return plain(Opcode::kCall);
    case CALL_FUNCTION_EX:              return plain(Opcode::kCallUnpacked, (argument & 1) != 0);
    case MAKE_FUNCTION:                 return plain(Opcode::kMakeFunction);
    case RETURN_VALUE:                  return plain(Opcode::kReturn);
    case RAISE_VARARGS:
    case RERAISE:                       return plain(Opcode::kRaise);
    // clang-format on
    case LOAD_CONST:
      return {Opcode::kLoadConstant, 0, false, PyTuple_GET_ITEM(code->co_consts, argument)};
    case BINARY_OP:
      return with_operator(kBinaryOperators[argument % NB_INPLACE_ADD], argument >= NB_INPLACE_ADD);
    case COMPARE_OP:
      return with_operator(static_cast<Operator>(static_cast<int>(Operator::kLess) + argument));
    default:
      return {.opcode = Opcode::kUnsupported, .construct = ConstructOf(opcode)};
  }
}

std::span<const uint8_t> BytesOf(PyObject* bytes) {
  return {reinterpret_cast<const uint8_t*>(PyBytes_AS_STRING(bytes)),
          static_cast<size_t>(PyBytes_GET_SIZE(bytes))};
}

// The first instruction that starts at or after a code unit.
int PositionOf(const std::vector<Instruction>& instructions, int unit) {
  return static_cast<int>(
      std::ranges::lower_bound(instructions, unit, {}, &Instruction::first_unit) -
      instructions.begin());
}

// The table is a list of (start, length, target, depth), each in groups of six bits.
void ReadHandlers(PyCodeObject* code, std::vector<Instruction>& instructions) {
  const std::span<const uint8_t> table = BytesOf(code->co_exceptiontable);
  size_t next = 0;
  const auto number = [&] {
    int value = 0;
    do {
      value = (value << 6) | (table[next] & 63);
    } while ((table[next++] & 64) != 0);
    return value;
  };
  while (next < table.size()) {
    const int start = number();
    const int end = PositionOf(instructions, start + number());
    const int handler = PositionOf(instructions, number());
    number();
    for (int i = PositionOf(instructions, start); i < end; ++i) instructions[i].handler = handler;
  }
}

bool ReadLines(PyCodeObject* code, std::vector<Instruction>& instructions) {
  const PyRef ranges = PyRef::Steal(PyObject_CallMethod(AsObject(code), "co_lines", nullptr));
  if (!ranges) return false;
  size_t position = 0;
  long line = code->co_firstlineno;
  while (const PyRef range = PyRef::Steal(PyIter_Next(ranges.get()))) {
    const long end = PyLong_AsLong(PyTuple_GET_ITEM(range.get(), 1)) / 2;
    if (PyObject* number = PyTuple_GET_ITEM(range.get(), 2); number != Py_None) {
      line = PyLong_AsLong(number);
    }
    for (; position < instructions.size() && instructions[position].main_unit < end; ++position) {
      instructions[position].line = static_cast<int>(line);
    }
  }
  return PyErr_Occurred() == nullptr;
}

}  // namespace

std::vector<Instruction> Decode(PyCodeObject* code) {
  const PyRef unspecialised = PyRef::Steal(PyCode_GetCode(code));
  std::vector<Instruction> instructions;
  const std::span<const uint8_t> bytes =
      unspecialised ? BytesOf(unspecialised.get()) : std::span<const uint8_t>();
  // What comes before a call is part of it: the interpreter keeps the keywords' names outside the
  // frame, so it cannot take over in between.
  PyObject* keywords = nullptr;
  int first_unit = kNoPosition;
  int extension = 0;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    const int unit = static_cast<int>(at / 2);
    const int opcode = bytes[at];
    if (opcode == CACHE) continue;
    const int argument = std::exchange(extension, 0) | bytes[at + 1];
    if (first_unit == kNoPosition) first_unit = unit;
    if (opcode == EXTENDED_ARG) {
      extension = argument << 8;
    } else if (opcode == KW_NAMES) {
      keywords = PyTuple_GET_ITEM(code->co_consts, argument);
    } else if (opcode != PRECALL) {
      Instruction& added = instructions.emplace_back(Translate(code, opcode, argument, unit + 1));
      if (opcode == CALL) added.object = std::exchange(keywords, nullptr);
      added.first_unit = std::exchange(first_unit, kNoPosition);
      added.main_unit = unit;
    }
  }
  for (Instruction& instruction : instructions) {
    if (instruction.target != kNoPosition) {
      instruction.target = PositionOf(instructions, instruction.target);
    }
  }
  ReadHandlers(code, instructions);
  if (unspecialised && ReadLines(code, instructions)) return instructions;
  PyErr_Clear();
  return {};
}

}  // namespace stillframe::cpython

#endif
