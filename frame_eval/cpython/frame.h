// Reads and changes CPython's frames, whose layout is private and differs between versions.
//
// With this, our interpreter can run a frame that tracebacks and callees see as an ordinary one,
// and can hand it to CPython in mid-function. No folder but this one depends on CPython's version.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "frame_eval/cpython/instruction.h"
#include "frame_eval/cpython/thread_state.h"
#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// Reads a part of a generator that is suspended at a `yield`. `part` is the number of a slot of its
// frame, or one of these constants. Returns null if there is no such part.
inline constexpr int kGeneratorFunction = -1;
inline constexpr int kGeneratorNextUnit = -2;
inline constexpr int kGeneratorSlotCount = -3;
PyRef GeneratorPart(PyObject* generator, int part);

// If the generator is suspended in a `yield from` of another generator, makes it look as it would
// while it waited for an item, and returns the other. Otherwise it returns null.
PyObject* EnterIfDelegating(PyThreadState* thread, PyObject* generator);
// Suspends it again.
void LeaveDelegating(PyThreadState* thread, PyObject* generator);
// Changes what a generator that is suspended in that way gets its items from.
void ReplaceDelegate(PyObject* generator, PyRef iterator);
// The code that a generator runs. It is null once the generator has finished.
PyCodeObject* CodeOfGenerator(PyObject* generator);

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

// If the running frame or stub is at a call of `callable` with these arguments, returns its slots
// that hold them. Otherwise the result is empty. See hook/argument_handover.h.
std::span<uintptr_t> FindLentArguments(PyThreadState* thread, PyObject* callable,
                                       std::span<PyObject* const> arguments);
// Releases the references in those slots, and puts `None` in their place.
void ReleaseLentArguments(std::span<uintptr_t> slots);

// A frame that the hook was given. At first its arguments are bound, it is not linked, and its
// stack is empty. Exactly one of `Start`, `ResumeAt`, `Suspend` and `Finish` must end it.
// It can also be a frame that CPython is running, which must not be ended, or that of a generator
// which has been resumed. Only CPython can yield or return from that, so `Finish` needs an error.
class Frame {
 public:
  Frame(PyThreadState* thread, RawFrame* frame) : thread_(thread), frame_(frame) {}

  static Frame Current(PyThreadState* thread);
  static Frame Of(PyThreadState* thread, PyFrameObject* object);
  bool operator==(const Frame&) const = default;

  // Whether frames for this many words, by `WordsOfFrame`, can be pushed without allocating.
  static bool HasRoom(PyThreadState* thread, size_t words);
  // Makes a frame of `code` in that room, with the globals of `function` and no local bound. Either
  // `Pop` must end it, or one of the usual four followed by `PopIfStillThere`.
  static Frame Push(PyThreadState* thread, PyObject* function, PyCodeObject* code);
  void Pop();
  void PopIfStillThere();
  // Whether any code has asked for the frame or for its locals, and so may have changed those.
  bool HasBeenSeen() const;
  // Whether the program could tell the frame from a new one with the same locals, because it has a
  // reference to the frame or has stored something in it.
  bool HasIdentity() const;

  PyThreadState* thread() const { return thread_; }
  PyObject* function() const;
  PyCodeObject* code() const;
  bool BelongsToGenerator() const;
  // Whether its variables are its slots and its globals, unlike those of the body of a class.
  bool HasUsualScope() const;
  // The code unit that the instruction pointer is at.
  int unit() const;
  // The one at which a generator that has just been resumed goes on.
  int next_unit() const;
  // If the frame was made for the stub of a diverted function, makes it a frame of the real code.
  void ReplaceStub();

  Locals locals() const;
  // Returns what the slot held.
  PyRef SwapLocal(int slot, PyRef value);

  // Between these two, the frame appears on the stack and counts towards the recursion limit.
  void Link();
  void Unlink();
  // Sets the instruction pointer, from which tracebacks and warnings take the line.
  void MoveTo(const Instruction& instruction);

  // A place is a saved instruction pointer. Some exception handlers keep one on the stack, so that
  // an exception which is raised again appears to come from its first line.
  PyRef Place() const;
  void ReturnTo(PyObject* place);

  // Adds the linked frame to the traceback of the exception that is set.
  void AddToTraceback();

  // These two give the frame to CPython, and return the function's result. `ResumeAt` takes over
  // the references in `stack`, and needs a resumable instruction.
  PyObject* Start(FrameEvaluator evaluator);
  PyObject* ResumeAt(const Instruction& instruction, std::span<PyRef> stack);
  // Has CPython make a generator by running `start`, and returns it in the state of having yielded
  // just before `next`. `delegates` says that it did so in a `yield from`.
  PyObject* Suspend(const Instruction& start, const Instruction& next, bool delegates,
                    std::span<PyRef> stack);
  // Ends a frame that has finished outside CPython. Returns `result`, which is null for an error.
  PyObject* Finish(PyObject* result);

  // These are for the handler of a trap (loop_trap.h). The first empties the frame's stack and
  // returns its values, or nothing if memory runs out. The second takes over the references in
  // `stack`, and has CPython go on at a resumable instruction once the handler has returned.
  std::optional<std::vector<PyRef>> TakeStack();
  void ContinueAt(const Instruction& instruction, std::span<PyRef> stack);
  // Makes the frame's line follow its instruction pointer again, inside a trace function.
  void ForgetTracedLine();
  // Undoes `AddToTraceback`.
  void RemoveFromTraceback();

 private:
  void PrepareToResume(const Instruction& instruction, std::span<PyRef> stack);

  PyThreadState* thread_;
  RawFrame* frame_;
};

size_t WordsOfFrame(PyCodeObject* code);
// Whether it is a generator that has nothing left to run, not even when it dies.
bool IsFinishedGenerator(PyObject* object);

// Returns up to `most` of the thread's innermost frames that have begun to run, from the outermost.
std::vector<Frame> FramesOf(PyThreadState* thread, size_t most);

}  // namespace stillframe::cpython
