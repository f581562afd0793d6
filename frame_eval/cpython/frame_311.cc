// The frame accessors for CPython 3.11.
#define Py_BUILD_CORE_MODULE
#include "frame_eval/cpython/frame.h"

#if PY_VERSION_HEX >> 16 == 0x030B

#undef HAVE_STD_ATOMIC  // C's <stdatomic.h> is not C++; the builtins have the same layout.
#include <internal/pycore_frame.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>

namespace stillframe::cpython {

FrameEvaluator InstalledEvaluator(PyThreadState* thread) { return thread->interp->eval_frame; }

void InstallEvaluator(PyThreadState* thread, FrameEvaluator evaluator) {
  thread->interp->eval_frame = evaluator;
}

bool IsTraced(PyThreadState* thread) {
  return thread->c_tracefunc != nullptr || thread->c_profilefunc != nullptr;
}

long WarningFiltersVersion(PyThreadState* thread) {
  return thread->interp->warnings.filters_version;
}

bool IsAbandoned(const PyThreadState* thread) {
  const PyThreadState* finalizer = _PyRuntimeState_GetFinalizing(&_PyRuntime);
  return finalizer != nullptr && finalizer != thread;
}

int LocalSlotCount(PyCodeObject* code) { return code->co_nlocalsplus; }

PyObject* SlotName(PyCodeObject* code, int slot) {
  return PyTuple_GET_ITEM(code->co_localsplusnames, slot);
}

bool IsCellSlot(PyCodeObject* code, int slot) {
  return (_PyLocals_GetKind(code->co_localspluskinds, slot) & (CO_FAST_CELL | CO_FAST_FREE)) != 0;
}

PyObject* BuiltinsOf(PyObject* function) {
  return reinterpret_cast<PyFunctionObject*>(function)->func_builtins;
}

PyObject* FindInType(PyTypeObject* type, PyObject* name) { return _PyType_Lookup(type, name); }

PyObject* ExistingDictOf(PyObject* object) {
  // Where `_PyObject_ManagedDictPointer` looks; its header is not valid C++.
  if (PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_MANAGED_DICT))
    return reinterpret_cast<PyObject**>(object)[-3];
  PyObject** dict = _PyObject_GetDictPtr(object);
  return dict != nullptr ? *dict : nullptr;
}

PyObject* Frame::function() const { return AsObject(frame_->f_func); }

PyCodeObject* Frame::code() const { return frame_->f_code; }

bool Frame::HasStarted() const { return frame_->prev_instr >= _PyCode_CODE(frame_->f_code); }

std::span<PyObject* const> Frame::locals() const {
  return {frame_->localsplus, static_cast<size_t>(frame_->f_code->co_nlocalsplus)};
}

void Frame::Overwrite(std::span<PyRef> slots) {
  const int old_count = std::exchange(frame_->stacktop, static_cast<int>(slots.size()));
  for (int slot = 0; slot < frame_->stacktop; ++slot) {
    PyObject* old = std::exchange(frame_->localsplus[slot], slots[slot].release());
    if (slot < old_count) Py_XDECREF(old);
  }
}

void Frame::Push(PyRef value) { _PyFrame_StackPush(frame_, value.release()); }

void Frame::Link(const Instruction& instruction) {
  frame_->prev_instr = _PyCode_CODE(frame_->f_code) + instruction.main_unit;
  frame_->previous = std::exchange(thread_->cframe->current_frame, frame_);
}

void Frame::Unlink() { thread_->cframe->current_frame = frame_->previous; }

PyObject* Frame::Start(FrameEvaluator evaluator) { return Evaluate(evaluator, thread_, frame_, 0); }

PyObject* Frame::ResumeAt(const Instruction& instruction) {
  frame_->prev_instr = _PyCode_CODE(frame_->f_code) + instruction.first_unit - 1;
  return _PyEval_EvalFrameDefault(thread_, frame_, 0);
}

PyObject* Frame::ThrowAt(const Instruction& instruction, PyRef exception) {
  frame_->prev_instr = _PyCode_CODE(frame_->f_code) + instruction.main_unit;
  RestoreException(std::move(exception));
  return _PyEval_EvalFrameDefault(thread_, frame_, 1);
}

PyObject* Evaluate(FrameEvaluator evaluator, PyThreadState* thread, RawFrame* frame, int throwing) {
  return (evaluator != nullptr ? evaluator : _PyEval_EvalFrameDefault)(thread, frame, throwing);
}

}  // namespace stillframe::cpython

#endif
