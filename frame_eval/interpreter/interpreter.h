// Our own interpreter, which runs single instructions on real objects through the C API.
//
// CPython gives a frame back only at a loop head, and slowly. So this interpreter runs the
// instruction at a graph break, and takes a call from a failed check to a place where compiled code
// can go on.
//
// It does not reproduce the error messages of CPython's evaluation loop. An instruction that would
// raise such an error has no effect here, and is left to CPython.
#pragma once

#include <span>

#include "absl/container/inlined_vector.h"
#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/cpython/frame.h"

namespace stillframe::interpreter {

using Stack = absl::InlinedVector<PyRef, 12>;

enum class Result : uint8_t {
  kDone,
  kReturned,  // The result is on top of the stack.
  kRaised,
  kReraised,      // The traceback has this frame already.
  kNeedsCPython,  // CPython must take over the frame, starting with this instruction.
};

// Runs one frame, which must be linked into the thread's stack of frames. The locals stay in the
// real frame, and the value stack is kept here.
class Interpreter {
 public:
  Interpreter(cpython::Frame real_frame, const cpython::Bytecode& code)
      : frame(real_frame), bytecode(code) {}
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  virtual ~Interpreter() = default;

  const cpython::Instruction& instruction() const { return bytecode[position]; }

  // Runs the instruction at `position`, and moves on if the result is `kDone`.
  Result Step();
  // Moves to the handler for the pending exception, or returns false if the frame has none.
  bool Unwind(Result cause);

  // The top of the stack is at depth 1.
  PyObject* Peek(int depth) const { return stack.end()[-depth].get(); }
  std::span<PyObject* const> Top(int count) const;
  PyRef Pop() {
    PyRef top = std::move(stack.back());
    stack.pop_back();
    return top;
  }
  // These two finish an instruction with what a C API function has returned. `Replace` pops `count`
  // values and pushes `result`, a new reference. If that is null, it only returns `kRaised`.
  Result Replace(int count, PyObject* result);
  // Pops `count` values. If the status is negative, it only returns `kRaised`.
  Result Discard(int count, int status);

  cpython::Frame frame;
  const cpython::Bytecode& bytecode;
  int position = 0;
  Stack stack;

 protected:
  // These are called just before and just after each call that the interpreted function makes.
  // A generator that it resumes counts as a callable.
  virtual void BeforeCall(PyObject* callable) = 0;
  virtual void AfterCall() = 0;

 private:
  Result Execute(const cpython::Instruction& instruction);
  Result Jump(const cpython::Instruction& instruction, bool& jumps);
  Result Call(const cpython::Instruction& instruction);
  Result CallUnpacked(bool has_keywords);
};

// Each of these runs one family of instructions, as grouped in cpython/instruction.h.
Result StepVariable(Interpreter& interpreter, const cpython::Instruction& instruction);
Result StepName(Interpreter& interpreter, const cpython::Instruction& instruction);
Result StepOperator(Interpreter& interpreter, const cpython::Instruction& instruction);
Result StepContainer(Interpreter& interpreter, const cpython::Instruction& instruction);
Result StepPattern(Interpreter& interpreter, const cpython::Instruction& instruction);
Result StepException(Interpreter& interpreter, const cpython::Instruction& instruction);

// Whether a call, with the callable as its first operand, needs nothing but a vectorcall.
bool IsOrdinaryCall(std::span<PyObject* const> operands);

bool IsIterable(PyObject* object);

}  // namespace stillframe::interpreter
