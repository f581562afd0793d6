// Runs single instructions on real objects through the C API. This is how a graph break is made,
// and how a call gets from a failed check to a place where compiled code can go on: once CPython
// has a frame, it never gives it back.
//
// An error that CPython words itself is left to it: the instruction then has no effect.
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
  kReraised,  // The traceback has this frame already.
  kNeedsCPython,
};

// A linked frame. Its locals are in the frame, and its stack is here.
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
  // Goes to the handler of the exception that is set, or returns false if there is none.
  bool Unwind(Result cause);

  // The top is 1.
  PyObject* Peek(int depth) const { return stack.end()[-depth].get(); }
  std::span<PyObject* const> Top(int count) const;
  PyRef Pop() {
    PyRef top = std::move(stack.back());
    stack.pop_back();
    return top;
  }
  // Replaces `count` values by a new reference, unless that is null.
  Result Replace(int count, PyObject* result);
  // Pops `count` values, unless the status is negative.
  Result Discard(int count, int status);

  cpython::Frame frame;
  const cpython::Bytecode& bytecode;
  int position = 0;
  Stack stack;

 protected:
  // Called just before each call that the function makes, and just after.
  virtual void BeforeCall(PyObject* callable) = 0;
  virtual void AfterCall() = 0;

 private:
  Result Execute(const cpython::Instruction& instruction);
  Result Jump(const cpython::Instruction& instruction, bool& jumps);
  Result Call(const cpython::Instruction& instruction);
  Result CallUnpacked(bool has_keywords);
};

// Each family of instructions has a file of its own.
Result StepVariable(Interpreter& interpreter, const cpython::Instruction& instruction);
Result StepName(Interpreter& interpreter, const cpython::Instruction& instruction);
Result StepOperator(Interpreter& interpreter, const cpython::Instruction& instruction);
Result StepContainer(Interpreter& interpreter, const cpython::Instruction& instruction);
Result StepPattern(Interpreter& interpreter, const cpython::Instruction& instruction);
Result StepException(Interpreter& interpreter, const cpython::Instruction& instruction);

bool IsIterable(PyObject* object);

}  // namespace stillframe::interpreter
