// What each bytecode of this version of CPython does, as instructions.
#pragma once

#include <span>

#include "absl/container/inlined_vector.h"
#include "frame_eval/cpython/instruction.h"

namespace stillframe::cpython {

struct RawInstruction {
  int opcode;
  int argument;
  int first_unit;  // Of the prefixes that extend its argument.
  int main_unit;
  int next_unit;  // After its inline caches.
};

using Translation = absl::InlinedVector<Instruction, 2>;

// Translates the first of `rest`. Targets are in code units. The result is empty for what prepares
// a call, and `keywords` carries what that said.
Translation Translate(PyCodeObject* code, std::span<const RawInstruction> rest,
                      PyObject*& keywords);

}  // namespace stillframe::cpython
