// Access to the interpreter's frames. This folder is the only one that knows CPython's version.
#pragma once

#include <cstdint>
#include <span>

#include "frame_eval/cpython/instruction.h"
#include "frame_eval/cpython/thread_state.h"
#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// Of a generator at a `yield`: a slot of its frame, or one of these. Null if there is none.
inline constexpr int kGeneratorFunction = -1;
inline constexpr int kGeneratorNextUnit = -2;
inline constexpr int kGeneratorSlotCount = -3;
PyRef GeneratorPart(PyObject* generator, int part);

// A view of a frame's locals. References are borrowed, and null where unbound.
class Locals {
 public:
  Locals(const uintptr_t* words, int count) : words_(words), count_(count) {}
  int size() const { return count_; }
  // From 3.14 on, the lowest bit marks a reference that is not counted.
  PyObject* operator[](int slot) const {
    return reinterpret_cast<PyObject*>(words_[slot] & ~uintptr_t{1});
  }

 private:
  const uintptr_t* words_;
  int count_;
};

// The slots of the running frame or stub that hold these arguments, if its present instruction is
// the call of `callable` with them. Otherwise empty.
std::span<uintptr_t> FindLentArguments(PyThreadState* thread, PyObject* callable,
                                       std::span<PyObject* const> arguments);
// Puts `None` in their place.
void ReleaseLentArguments(std::span<uintptr_t> slots);

// A frame that the hook was given: its arguments are bound, it is not linked, and its stack is
// empty. Exactly one of `Start`, `ResumeAt`, `Suspend` and `Finish` ends it.
class Frame {
 public:
  Frame(PyThreadState* thread, RawFrame* frame) : thread_(thread), frame_(frame) {}

  PyThreadState* thread() const { return thread_; }
  PyObject* function() const;
  PyCodeObject* code() const;
  bool BelongsToGenerator() const;
  // If it was made for the stub of a diverted function, it becomes a frame of the real code.
  void ReplaceStub();

  Locals locals() const;
  // Returns what the slot held.
  PyRef SwapLocal(int slot, PyRef value);

  // Between these two, the frame appears on the stack and counts towards the recursion limit.
  void Link();
  void Unlink();
  void MoveTo(const Instruction& instruction);

  // Where the frame is, as a handler keeps it on the stack, and the way back there.
  PyRef Place() const;
  void ReturnTo(PyObject* place);

  // Adds the linked frame to the traceback of the exception that is set.
  void AddToTraceback();

  // These two give the frame to the interpreter, and return what the function does.
  PyObject* Start(FrameEvaluator evaluator);
  PyObject* ResumeAt(const Instruction& instruction, std::span<PyRef> stack);
  // Has it run `start`, and returns the generator as one that has yielded just before `next`.
  // If it `delegates`, that was in a `yield from`.
  PyObject* Suspend(const Instruction& start, const Instruction& next, bool delegates,
                    std::span<PyRef> stack);
  // The function has ended without the interpreter, with this result or with an error set.
  PyObject* Finish(PyObject* result);

 private:
  void PrepareToResume(const Instruction& instruction, std::span<PyRef> stack);

  PyThreadState* thread_;
  RawFrame* frame_;
};

}  // namespace stillframe::cpython
