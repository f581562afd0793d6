// Access to the interpreter's private state. With the decoders, the files behind this header are
// the only ones that know CPython's version.
#pragma once

#include <span>

#include "frame_eval/cpython/instruction.h"
#include "frame_eval/support/python.h"

struct _PyInterpreterFrame;

namespace stillframe::cpython {

using RawFrame = _PyInterpreterFrame;
using FrameEvaluator = PyObject* (*)(PyThreadState*, RawFrame*, int);

// Null stands for the interpreter's own.
FrameEvaluator InstalledEvaluator(PyThreadState* thread);
void InstallEvaluator(PyThreadState* thread, FrameEvaluator evaluator);

// Whether a debugger, a profiler or coverage is watching this thread.
bool IsTraced(PyThreadState* thread);
// Changes whenever the warning filters do.
long WarningFiltersVersion(PyThreadState* thread);
// Whether another thread is shutting the interpreter down. Needs no GIL.
bool IsAbandoned(const PyThreadState* thread);

// The number of slots for locals, cells and free variables, and the name of each.
int LocalSlotCount(PyCodeObject* code);
PyObject* SlotName(PyCodeObject* code, int slot);
bool IsCellSlot(PyCodeObject* code, int slot);
PyObject* BuiltinsOf(PyObject* function);

// Borrowed or null, with no error set. The first searches the bases too. The second makes no dict
// for an instance that keeps its attributes without one.
PyObject* FindInType(PyTypeObject* type, PyObject* name);
PyObject* ExistingDictOf(PyObject* object);

// A frame that the hook was given: its arguments are bound, and it is not linked.
class Frame {
 public:
  Frame(PyThreadState* thread, RawFrame* frame) : thread_(thread), frame_(frame) {}

  PyThreadState* thread() const { return thread_; }
  PyObject* function() const;
  PyCodeObject* code() const;
  bool HasStarted() const;
  // Borrowed, and null where unbound.
  std::span<PyObject* const> locals() const;

  // Replaces the locals and the stack, taking the references.
  void Overwrite(std::span<PyRef> slots);
  void Push(PyRef value);

  // Between these two, the frame appears on the stack as if it were running the instruction.
  void Link(const Instruction& instruction);
  void Unlink();

  // Each gives the frame to the interpreter, and returns what the function does.
  PyObject* Start(FrameEvaluator evaluator);
  PyObject* ResumeAt(const Instruction& instruction);
  PyObject* ThrowAt(const Instruction& instruction, PyRef exception);

 private:
  PyThreadState* thread_;
  RawFrame* frame_;
};

PyObject* Evaluate(FrameEvaluator evaluator, PyThreadState* thread, RawFrame* frame, int throwing);

}  // namespace stillframe::cpython
