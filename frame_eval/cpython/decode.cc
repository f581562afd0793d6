// Implements `Decode` of instruction.h, which turns a code object into our instructions.
//
// This file reads the formats that all versions share: code units, the exception table and the line
// table. The meaning of each bytecode, which differs between versions, is in translate.cc.
#include "frame_eval/cpython/translate.h"

// This header needs <Python.h> to be included first.
#include <opcode.h>

#include <algorithm>
#include <span>

namespace stillframe::cpython {
namespace {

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
    const int depth = number();
    for (int i = PositionOf(instructions, start); i < end; ++i) {
      instructions[i].handler = handler;
      instructions[i].handler_depth = depth >> 1;
      instructions[i].handler_takes_place = (depth & 1) != 0;
    }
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

std::vector<RawInstruction> Split(std::span<const uint8_t> bytes) {
  std::vector<RawInstruction> raw;
  int first_unit = 0;
  int extension = 0;
  for (int unit = 0; unit < std::ssize(bytes) / 2; ++unit) {
    const int opcode = bytes[size_t{2} * unit];
    const int argument = std::exchange(extension, 0) | bytes[(size_t{2} * unit) + 1];
    if (opcode == EXTENDED_ARG) {
      extension = argument << 8;
      continue;
    }
    if (opcode != CACHE) raw.push_back({opcode, argument, first_unit, unit});
    raw.back().next_unit = first_unit = unit + 1;
  }
  return raw;
}

}  // namespace

std::vector<Instruction> Decode(PyCodeObject* code) {
  const PyRef unspecialised = PyRef::Steal(PyCode_GetCode(code));
  const std::vector<RawInstruction> raw =
      unspecialised ? Split(BytesOf(unspecialised.get())) : std::vector<RawInstruction>();
  // The bytecodes that prepare a call count as part of it. CPython may keep the keywords' names
  // outside the frame, and so cannot take over between them and the call.
  std::vector<Instruction> instructions;
  PyObject* keywords = nullptr;
  int first_unit = 0;
  for (size_t index = 0; index < raw.size(); ++index) {
    Translation parts = Translate(code, std::span(raw).subspan(index), keywords);
    for (Instruction& part : parts) {
      part.is_resumable = &part == parts.data();
      part.first_unit = first_unit;
      part.main_unit = raw[index].main_unit;
      instructions.push_back(part);
    }
    if (!parts.empty()) first_unit = raw[index].next_unit;
  }
  for (Instruction& instruction : instructions) {
    if (instruction.target != kNoPosition) {
      instruction.target = PositionOf(instructions, instruction.target);
    }
  }
  ReadHandlers(code, instructions);
  if (unspecialised && ReadLines(code, instructions)) return instructions;
  DropError();
  return {};
}

}  // namespace stillframe::cpython
