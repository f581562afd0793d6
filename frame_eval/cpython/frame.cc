#define Py_BUILD_CORE_MODULE
#include "frame_eval/cpython/frame.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#undef HAVE_STD_ATOMIC  // C's <stdatomic.h> is not C++; the builtins have the same layout.
#include <frameobject.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <opcode.h>
#if PY_MINOR_VERSION >= 13
#include <internal/pycore_ceval.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "frame_eval/cpython/call_stub.h"

namespace stillframe::cpython {
namespace {

#if PY_MINOR_VERSION >= 13
constexpr int8_t kSuspendedInYieldFrom = FRAME_SUSPENDED_YIELD_FROM;
#else
constexpr int8_t kSuspendedInYieldFrom = FRAME_SUSPENDED;
#endif

// On our interpreter's stack a place is a capsule, so that it can be told from an int.
constexpr const char* kPlaceName = "stillframe.place";

ptrdiff_t UnitOfPlace(PyObject* place) {
  return reinterpret_cast<ptrdiff_t>(PyCapsule_GetPointer(place, kPlaceName)) - 1;
}

#if PY_MINOR_VERSION <= 13
using Slot = PyObject*;
Slot ToSlot(PyRef value) { return value.release(); }
PyRef FromSlot(Slot slot) { return PyRef::Steal(slot); }
Slot SlotOfUnit(ptrdiff_t unit) { return PyLong_FromSsize_t(unit); }
#else
using Slot = _PyStackRef;
Slot ToSlot(PyRef value) {
  return value ? PyStackRef_FromPyObjectSteal(value.release()) : PyStackRef_NULL;
}
PyRef FromSlot(Slot slot) {
  return PyRef::Steal(PyStackRef_IsNull(slot) ? nullptr : PyStackRef_AsPyObjectSteal(slot));
}
Slot SlotOfUnit(ptrdiff_t unit) { return PyStackRef_TagInt(unit); }
#endif

#if PY_MINOR_VERSION <= 12
_Py_CODEUNIT*& InstructionPointer(RawFrame* frame) { return frame->prev_instr; }
RawFrame*& CurrentFrame(PyThreadState* thread) { return thread->cframe->current_frame; }
constexpr int kUnitsBehind = 1;  // A frame that is not running points before its next instruction.
#else
_Py_CODEUNIT*& InstructionPointer(RawFrame* frame) { return frame->instr_ptr; }
RawFrame*& CurrentFrame(PyThreadState* thread) { return thread->current_frame; }
constexpr int kUnitsBehind = 0;
#endif

#if PY_MINOR_VERSION == 11
int& FramesLeft(PyThreadState* thread) { return thread->recursion_remaining; }
#else
int& FramesLeft(PyThreadState* thread) { return thread->py_recursion_remaining; }
#endif

#if PY_MINOR_VERSION == 11
// 3.11 exports nothing that pops a frame. If its object lives on, that gets the frame's contents.
void ClearAndPop(PyThreadState* thread, RawFrame* frame) {
  PyFrameObject* object = std::exchange(frame->frame_obj, nullptr);
  if (object != nullptr && Py_REFCNT(object) > 1) {
    PyRef raised = PyErr_Occurred() != nullptr ? TakeException() : PyRef();
    object->f_back = PyFrame_GetBack(object);
    PyErr_Clear();
    if (raised) RestoreException(std::move(raised));
    auto* copy = reinterpret_cast<RawFrame*>(object->_f_frame_data);
    std::memcpy(copy, frame, offsetof(RawFrame, localsplus) + (frame->stacktop * sizeof(Slot)));
    copy->owner = FRAME_OWNED_BY_FRAME_OBJECT;
    copy->previous = nullptr;
    object->f_frame = copy;
    if (PyObject_GC_IsTracked(AsObject(object)) == 0) PyObject_GC_Track(object);
    Py_DECREF(object);
  } else {
    Py_XDECREF(object);
    for (int slot = 0; slot < frame->stacktop; ++slot) Py_XDECREF(frame->localsplus[slot]);
    Py_XDECREF(frame->f_locals);
    Py_DECREF(frame->f_func);
    Py_DECREF(frame->f_code);
  }
  thread->datastack_top = reinterpret_cast<PyObject**>(frame);
}
#elif PY_MINOR_VERSION == 12
// 3.12 exports nothing that pops a frame. The usual case is easy to do by hand. For the others,
// CPython is made to unwind the frame with an exception, which is then discarded.
void ClearAndPop(PyThreadState* thread, RawFrame* frame) {
  auto* base = reinterpret_cast<PyObject**>(frame);
  if (frame->frame_obj == nullptr && base != thread->datastack_chunk->data) {
    for (int slot = 0; slot < frame->stacktop; ++slot) Py_XDECREF(frame->localsplus[slot]);
    Py_XDECREF(frame->f_locals);
    Py_DECREF(frame->f_funcobj);
    Py_DECREF(frame->f_code);
    thread->datastack_top = base;
    return;
  }
  PyObject* raised = PyErr_GetRaisedException();
  {
    const PyRef object = PyRef::Borrow(AsObject(frame->frame_obj));
    _Py_CODEUNIT* last = std::exchange(frame->prev_instr, _PyCode_CODE(frame->f_code));
    PyErr_SetNone(PyExc_GeneratorExit);
    _PyEval_EvalFrameDefault(thread, frame, 1);
    PyErr_Clear();
    if (object) reinterpret_cast<PyFrameObject*>(object.get())->f_frame->prev_instr = last;
  }
  PyErr_SetRaisedException(raised);
}
#else
void ClearAndPop(PyThreadState* thread, RawFrame* frame) {
  _PyEval_FrameClearAndPop(thread, frame);
}
#endif

RawFrame* FrameOf(PyObject* generator) {
  return reinterpret_cast<RawFrame*>(&reinterpret_cast<PyGenObject*>(generator)->gi_iframe);
}

// From 3.15 on, a slot for an index lies above the iterator.
Slot& DelegateOf(RawFrame* frame) {
#if PY_MINOR_VERSION <= 13
  return frame->localsplus[frame->stacktop - 1];
#else
  return frame->stackpointer[PY_MINOR_VERSION >= 15 ? -2 : -1];
#endif
}

// Before 3.13, `gi_yieldfrom` tells by the position whether a generator waits at a `yield from`.
constexpr int kUnitsBackToSend = PY_MINOR_VERSION <= 12 ? 1 : 0;

bool IsDelegating(PyObject* generator) {
  if (reinterpret_cast<PyGenObject*>(generator)->gi_frame_state != kSuspendedInYieldFrom)
    return false;
#if PY_MINOR_VERSION <= 12
  // The argument of the `RESUME` that follows a `yield` says what kind that is.
  constexpr int kAfterYieldFrom = 2;
  const auto* next = reinterpret_cast<const uint8_t*>(FrameOf(generator)->prev_instr + 1);
#if PY_MINOR_VERSION == 11
  return (next[0] == RESUME || next[0] == RESUME_QUICK) && next[1] == kAfterYieldFrom;
#else
  return next[0] == RESUME && next[1] == kAfterYieldFrom;
#endif
#else
  return true;
#endif
}

}  // namespace

int RecursionLeft(PyThreadState* thread) { return FramesLeft(thread); }

std::span<uintptr_t> FindLentArguments(PyThreadState* thread, PyObject* callable,
                                       std::span<PyObject* const> arguments) {
  if (const auto slots = SlotsOfCallingStub(callable, arguments.data()); !slots.empty())
    return slots;
  RawFrame* raw = CurrentFrame(thread);
  if (raw == nullptr || _PyFrame_IsIncomplete(raw)) return {};
  PyCodeObject* code = Frame(thread, raw).code();
  const PyRef bytes = PyRef::Steal(PyCode_GetCode(code));  // This copy is not specialised.
  if (!bytes) PyErr_Clear();
  if (!bytes) return {};
  const ptrdiff_t unit = InstructionPointer(raw) - _PyCode_CODE(code);
  if (unit < 0 || 2 * unit >= PyBytes_GET_SIZE(bytes.get())) return {};
  const auto* instruction =
      reinterpret_cast<const uint8_t*>(PyBytes_AS_STRING(bytes.get())) + (2 * unit);
#if PY_MINOR_VERSION >= 13
  const bool has_names = instruction[0] == CALL_KW;
#else
  const bool has_names = false;
#endif
  const ptrdiff_t count = std::ssize(arguments);
  const bool has_self = count == instruction[1] + 1;
  if ((instruction[0] != CALL && !has_names) || (count != instruction[1] && !has_self)) return {};

  auto* stack = reinterpret_cast<uintptr_t*>(raw->localsplus) + code->co_nlocalsplus;
#if PY_MINOR_VERSION <= 13
  // CPython does not store its stack's depth, but the arguments are a pointer into that stack.
  const auto first = static_cast<ptrdiff_t>(std::bit_cast<uintptr_t>(arguments.data()) -
                                            std::bit_cast<uintptr_t>(stack)) /
                     ptrdiff_t{sizeof(uintptr_t)};
#else
  if (raw->stackpointer == nullptr) return {};
  const ptrdiff_t first =
      reinterpret_cast<uintptr_t*>(raw->stackpointer) - stack - count - (has_names ? 1 : 0);
#endif
  if (first < (has_self ? 1 : 2) || first + count > code->co_stacksize) return {};
  const Locals slots = {stack, code->co_stacksize};
  const int head = static_cast<int>(first) - (has_self || PY_MINOR_VERSION <= 12 ? 1 : 2);
  if (slots[head] != callable) return {};
  for (int i = 0; i < count; ++i) {
    if (slots[static_cast<int>(first) + i] != arguments[i]) return {};
  }
  return {stack + first, arguments.size()};
}

void ReleaseLentArguments(std::span<uintptr_t> slots) {
  for (uintptr_t& slot : slots) {
    const Slot lent = std::exchange(reinterpret_cast<Slot&>(slot), ToSlot(PyRef::Borrow(Py_None)));
    FromSlot(lent);
  }
}

PyRef GeneratorPart(PyObject* generator, int part) {
  constexpr std::array<int8_t, 2> kSuspended = {FRAME_SUSPENDED, kSuspendedInYieldFrom};
  const int8_t state = reinterpret_cast<PyGenObject*>(generator)->gi_frame_state;
  if (std::ranges::count(kSuspended, state) == 0) return {};
  RawFrame* raw = FrameOf(generator);
  const Frame frame(nullptr, raw);
  if (part == kGeneratorFunction) {
    const bool has_same_code = CodeOf(frame.function()) == frame.code();
    // The generator that an exit makes has a new frame.
    return PyRef::Borrow(has_same_code && !frame.HasIdentity() ? frame.function() : nullptr);
  }
  if (part == kGeneratorNextUnit) {
    return PyRef::Steal(
        PyLong_FromSsize_t(InstructionPointer(raw) + kUnitsBehind - _PyCode_CODE(frame.code())));
  }
#if PY_MINOR_VERSION <= 13
  const ptrdiff_t count = raw->stacktop;
#else
  const ptrdiff_t count = raw->stackpointer - raw->localsplus;
  // A tagged int is the index by which CPython goes through a list without an iterator object.
  if (std::any_of(raw->localsplus, raw->stackpointer, PyStackRef_IsTaggedInt)) return {};
#endif
  if (part == kGeneratorSlotCount) return PyRef::Steal(PyLong_FromSsize_t(count));
  return PyRef::Borrow(part < count ? frame.locals()[part] : nullptr);
}

PyObject* EnterIfDelegating(PyThreadState* thread, PyObject* generator) {
  // Near the recursion limit, CPython is left to decide when to raise.
  if (!IsDelegating(generator) || FramesLeft(thread) <= 2) return nullptr;
  Frame frame(thread, FrameOf(generator));
  PyObject* delegate = Locals(reinterpret_cast<uintptr_t*>(&DelegateOf(FrameOf(generator))), 1)[0];
  if (!PyGen_CheckExact(delegate) || IsMonitored(frame.code())) return nullptr;
  auto* fields = reinterpret_cast<PyGenObject*>(generator);
  fields->gi_frame_state = FRAME_EXECUTING;
  fields->gi_exc_state.previous_item = std::exchange(thread->exc_info, &fields->gi_exc_state);
  InstructionPointer(FrameOf(generator)) -= kUnitsBackToSend;
  frame.Link();
  return delegate;
}

void LeaveDelegating(PyThreadState* thread, PyObject* generator) {
  auto* fields = reinterpret_cast<PyGenObject*>(generator);
  Frame(thread, FrameOf(generator)).Unlink();
  InstructionPointer(FrameOf(generator)) += kUnitsBackToSend;
  FrameOf(generator)->previous = nullptr;
  thread->exc_info = std::exchange(fields->gi_exc_state.previous_item, nullptr);
  fields->gi_frame_state = kSuspendedInYieldFrom;
}

void ReplaceDelegate(PyObject* generator, PyRef iterator) {
  FromSlot(std::exchange(DelegateOf(FrameOf(generator)), ToSlot(std::move(iterator))));
}

PyCodeObject* CodeOfGenerator(PyObject* generator) {
  return IsFinishedGenerator(generator) ? nullptr : Frame(nullptr, FrameOf(generator)).code();
}

std::vector<Frame> FramesOf(PyThreadState* thread, size_t most) {
  std::vector<Frame> frames;
  for (RawFrame* raw = CurrentFrame(thread); raw != nullptr && frames.size() < most;
       raw = raw->previous) {
    if (!_PyFrame_IsIncomplete(raw)) frames.emplace_back(thread, raw);
  }
  std::ranges::reverse(frames);
  return frames;
}

Frame Frame::Current(PyThreadState* thread) { return {thread, CurrentFrame(thread)}; }

Frame Frame::Of(PyThreadState* thread, PyFrameObject* object) { return {thread, object->f_frame}; }

size_t WordsOfFrame(PyCodeObject* code) {
#if PY_MINOR_VERSION == 11
  return code->co_nlocalsplus + code->co_stacksize + FRAME_SPECIALS_SIZE;
#else
  return code->co_framesize;
#endif
}

bool IsFinishedGenerator(PyObject* object) {
  return PyGen_CheckExact(object) &&
         reinterpret_cast<PyGenObject*>(object)->gi_frame_state == FRAME_CLEARED;
}

bool Frame::HasRoom(PyThreadState* thread, size_t words) {
  return std::cmp_less(words, thread->datastack_limit - thread->datastack_top);
}

Frame Frame::Push(PyThreadState* thread, PyObject* function, PyCodeObject* code) {
  auto* raw = reinterpret_cast<RawFrame*>(thread->datastack_top);
  thread->datastack_top += WordsOfFrame(code);
#if PY_MINOR_VERSION <= 13
  auto* owned = reinterpret_cast<PyFunctionObject*>(Py_NewRef(function));
#endif
#if PY_MINOR_VERSION == 11
  _PyFrame_InitializeSpecials(raw, owned, nullptr, code->co_nlocalsplus);
  Py_INCREF(code);
  Py_SETREF(raw->f_code, code);
  std::fill_n(raw->localsplus, code->co_nlocalsplus, nullptr);
#elif PY_MINOR_VERSION <= 13
  _PyFrame_Initialize(raw, owned, nullptr, code, 0);
#else
  _PyFrame_Initialize(thread, raw, ToSlot(PyRef::Borrow(function)), nullptr, code, 0, nullptr);
#endif
  return {thread, raw};
}

bool Frame::HasBeenSeen() const {
  return frame_->frame_obj != nullptr || frame_->f_locals != nullptr;
}

bool Frame::HasIdentity() const {
  const PyFrameObject* object = frame_->frame_obj;
  if (frame_->f_locals != nullptr) return true;
  if (object == nullptr) return false;
#if PY_MINOR_VERSION >= 13
  if (object->f_extra_locals != nullptr || object->f_locals_cache != nullptr) return true;
#endif
  return Py_REFCNT(frame_->frame_obj) > 1 || object->f_trace != nullptr;
}

bool Frame::HasUsualScope() const {
  return (code()->co_flags & CO_OPTIMIZED) != 0 ||
         (frame_->f_locals == frame_->f_globals && PyDict_CheckExact(frame_->f_globals));
}

int Frame::unit() const {
  return static_cast<int>(InstructionPointer(frame_) - _PyCode_CODE(code()));
}

int Frame::next_unit() const { return unit() + kUnitsBehind; }

PyObject* Frame::function() const {
#if PY_MINOR_VERSION == 11
  return AsObject(frame_->f_func);
#elif PY_MINOR_VERSION <= 13
  return frame_->f_funcobj;
#else
  return PyStackRef_AsPyObjectBorrow(frame_->f_funcobj);
#endif
}

PyCodeObject* Frame::code() const {
#if PY_MINOR_VERSION <= 12
  return frame_->f_code;
#else
  return _PyFrame_GetCode(frame_);
#endif
}

bool Frame::BelongsToGenerator() const { return frame_->owner == FRAME_OWNED_BY_GENERATOR; }

void Frame::ReplaceStub() {
  PyCodeObject* stub = code();
  PyCodeObject* real = BehindStub(stub);
  if (real == stub || BelongsToGenerator()) return;
  InstructionPointer(frame_) = _PyCode_CODE(real) - kUnitsBehind;
#if PY_MINOR_VERSION >= 12
  // A frame of code without `CO_OPTIMIZED` is given the globals as its locals.
  if ((real->co_flags & CO_OPTIMIZED) != 0) Py_CLEAR(frame_->f_locals);
#endif
#if PY_MINOR_VERSION <= 12
  Py_INCREF(real);
  Py_SETREF(frame_->f_code, real);
#else
  FromSlot(std::exchange(frame_->f_executable, ToSlot(PyRef::Borrow(AsObject(real)))));
#endif
}

Locals Frame::locals() const {
  return {reinterpret_cast<const uintptr_t*>(frame_->localsplus), code()->co_nlocalsplus};
}

PyRef Frame::SwapLocal(int slot, PyRef value) {
  return FromSlot(std::exchange(frame_->localsplus[slot], ToSlot(std::move(value))));
}

void Frame::Link() {
  frame_->previous = std::exchange(CurrentFrame(thread_), frame_);
  --FramesLeft(thread_);
}

void Frame::Unlink() {
  CurrentFrame(thread_) = frame_->previous;
  ++FramesLeft(thread_);
}

void Frame::MoveTo(const Instruction& instruction) {
  InstructionPointer(frame_) = _PyCode_CODE(code()) + instruction.main_unit;
}

PyRef Frame::Place() const {
  const ptrdiff_t unit = InstructionPointer(frame_) - _PyCode_CODE(code());
  return PyRef::Steal(PyCapsule_New(reinterpret_cast<void*>(unit + 1), kPlaceName, nullptr));
}

void Frame::ReturnTo(PyObject* place) {
  InstructionPointer(frame_) = _PyCode_CODE(code()) + UnitOfPlace(place);
}

void Frame::AddToTraceback() {
  if (_PyFrame_IsIncomplete(frame_)) return;
  PyRef exception = TakeException();
  PyFrameObject* object = PyEval_GetFrame();
  RestoreException(std::move(exception));
  if (object != nullptr) PyTraceBack_Here(object);
}

PyObject* Frame::Start(FrameEvaluator evaluator) { return Evaluate(evaluator, thread_, frame_, 0); }

void Frame::PrepareToResume(const Instruction& instruction, std::span<PyRef> stack) {
  for (PyRef& value : stack) {
    const bool is_place = value && PyCapsule_IsValid(value.get(), kPlaceName) != 0;
    _PyFrame_StackPush(frame_,
                       is_place ? SlotOfUnit(UnitOfPlace(value.get())) : ToSlot(std::move(value)));
  }
  InstructionPointer(frame_) = _PyCode_CODE(code()) + instruction.first_unit - kUnitsBehind;
}

PyObject* Frame::ResumeAt(const Instruction& instruction, std::span<PyRef> stack) {
  PrepareToResume(instruction, stack);
  return _PyEval_EvalFrameDefault(thread_, frame_, 0);
}

PyObject* Frame::Suspend(const Instruction& start, const Instruction& next, bool delegates,
                         std::span<PyRef> stack) {
  PyObject* generator = ResumeAt(start, {});
  if (generator == nullptr) return nullptr;
  Frame(thread_, FrameOf(generator)).PrepareToResume(next, stack);
  reinterpret_cast<PyGenObject*>(generator)->gi_frame_state =
      delegates ? kSuspendedInYieldFrom : int8_t{FRAME_SUSPENDED};
  return generator;
}

std::optional<std::vector<PyRef>> Frame::TakeStack() {
  Slot* base = frame_->localsplus + code()->co_nlocalsplus;
#if PY_MINOR_VERSION <= 13
  const std::span slots(base, frame_->localsplus + frame_->stacktop);
#else
  const std::span slots(base, frame_->stackpointer);
#endif
#if PY_MINOR_VERSION >= 15
  // CPython goes through some sequences by an index in the next slot. They get iterators here.
  for (size_t i = 1; i < slots.size(); ++i) {
    if (!PyStackRef_IsTaggedInt(slots[i])) continue;
    PyRef iterator = PyRef::Steal(PyObject_GetIter(PyStackRef_AsPyObjectBorrow(slots[i - 1])));
    if (!iterator || !PyRef::Steal(PyObject_CallMethod(iterator.get(), "__setstate__", "n",
                                                       PyStackRef_UntagInt(slots[i])))) {
      PyErr_Clear();
      return std::nullopt;
    }
    FromSlot(std::exchange(slots[i - 1], ToSlot(std::move(iterator))));
    slots[i] = PyStackRef_NULL;
  }
#endif
  std::vector<PyRef> stack;
  stack.reserve(slots.size());
  for (const Slot slot : slots) stack.push_back(FromSlot(slot));
#if PY_MINOR_VERSION <= 13
  frame_->stacktop = code()->co_nlocalsplus;
#else
  frame_->stackpointer = base;
#endif
  return stack;
}

void Frame::ContinueAt(const Instruction& instruction, std::span<PyRef> stack) {
  PrepareToResume(instruction, stack);
  InstructionPointer(frame_) += kUnitsBehind;
}

void Frame::ForgetTracedLine() { frame_->frame_obj->f_lineno = 0; }

void Frame::RemoveFromTraceback() {
  PyRef exception = TakeException();
  const PyRef traceback = PyRef::Steal(PyException_GetTraceback(exception.get()));
  const auto* entry = reinterpret_cast<PyTracebackObject*>(traceback.get());
  if (entry != nullptr && entry->tb_frame == frame_->frame_obj)
    PyException_SetTraceback(exception.get(),
                             entry->tb_next != nullptr ? AsObject(entry->tb_next) : Py_None);
  RestoreException(std::move(exception));
}

// On 3.11 the hook's caller pops the frame.
PyObject* Frame::Finish(PyObject* result) {
  if (PY_MINOR_VERSION == 11) return result;
  if (BelongsToGenerator()) {
    // CPython ends it by raising the error at the start, where there is no handler.
    InstructionPointer(frame_) = _PyCode_CODE(code()) + 1 - kUnitsBehind;
    return _PyEval_EvalFrameDefault(thread_, frame_, 1);
  }
  Pop();
  return result;
}

void Frame::Pop() { ClearAndPop(thread_, frame_); }

void Frame::PopIfStillThere() {
  if (PY_MINOR_VERSION == 11) Pop();
}

}  // namespace stillframe::cpython
