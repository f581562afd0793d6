// Translates each bytecode of this version of CPython into our instructions (instruction.h).
//
// This is the only place that knows the whole set of bytecodes. One that it does not know becomes
// `kUnsupported`, and is left to CPython.
#pragma once

#include <span>

#include "absl/container/inlined_vector.h"
#include "frame_eval/cpython/instruction.h"

namespace stillframe::cpython {

// One bytecode, with its offsets in code units.
struct RawInstruction {
  int opcode;
  int argument;
  int first_unit;  // Where it starts, including any `EXTENDED_ARG` prefixes.
  int main_unit;
  int next_unit;  // Where the next one starts, after any inline caches.
};

using Translation = absl::InlinedVector<Instruction, 2>;

// Translates the first bytecode of `rest`, with jump targets still in code units. One that only
// prepares a call gives no instructions, and `keywords` carries any names from it to the call.
Translation Translate(PyCodeObject* code, std::span<const RawInstruction> rest,
                      PyObject*& keywords);

}  // namespace stillframe::cpython
