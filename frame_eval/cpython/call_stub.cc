#define Py_BUILD_CORE_MODULE
#include "frame_eval/cpython/call_stub.h"

#if PY_MINOR_VERSION == 11
#include <internal/pycore_frame.h>
#include <opcode.h>

#include <cstring>

#include "absl/container/inlined_vector.h"
#include "frame_eval/cpython/frame.h"

namespace stillframe::cpython {
namespace {

// Without a `RESUME`, CPython regards the frame as not yet started, and reports no call to a
// tracer. An exception leaves by `RERAISE`, since any other way gives it a traceback entry
// on 3.11.0.
constexpr auto kStubBytecode = std::to_array<_Py_CODEUNIT>({
    _Py_MAKECODEUNIT(LOAD_CONST, 0),
    _Py_MAKECODEUNIT(FOR_ITER, 3),  // Calls `EnterFromStub`, and jumps if that gives nothing.
    _Py_MAKECODEUNIT(SWAP, 2),
    _Py_MAKECODEUNIT(POP_TOP, 0),
    _Py_MAKECODEUNIT(RETURN_VALUE, 0),
    _Py_MAKECODEUNIT(LOAD_CONST, 0),
    _Py_MAKECODEUNIT(UNARY_POSITIVE, 0),  // Takes `raised_in_stub`.
    _Py_MAKECODEUNIT(RERAISE, 0),
});

// No other thread can run between the two instructions that pass it on.
PyObject* raised_in_stub = nullptr;

getter usual_code_getter = nullptr;

// Calls the function of a frame with the arguments that are bound in it.
PyObject* RepeatCall(RawFrame* frame) {
  const PyCodeObject* code = frame->f_code;
  PyObject* function = AsObject(frame->f_func);
  PyObject** slots = frame->localsplus;
  const int named_count = code->co_argcount + code->co_kwonlyargcount;
  if (code->co_kwonlyargcount == 0 && (code->co_flags & (CO_VARARGS | CO_VARKEYWORDS)) == 0)
    return PyObject_Vectorcall(function, slots, named_count, nullptr);

  absl::InlinedVector<PyObject*, 16> arguments(slots, slots + code->co_argcount);
  PyObject** rest = slots + named_count;
  if ((code->co_flags & CO_VARARGS) != 0) {
    const std::span<PyObject* const> extra = ItemsOfSequence(*rest++);
    arguments.insert(arguments.end(), extra.begin(), extra.end());
  }
  const size_t positional_count = arguments.size();
  absl::InlinedVector<PyObject*, 16> names;
  for (int slot = code->co_argcount; slot < named_count; ++slot) {
    names.push_back(PyTuple_GET_ITEM(code->co_localsplusnames, slot));
    arguments.push_back(slots[slot]);
  }
  if ((code->co_flags & CO_VARKEYWORDS) != 0) {
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(*rest, &position, &name, &value) != 0;) {
      names.push_back(name);
      arguments.push_back(value);
    }
  }
  const PyRef keywords = NewTuple(names);
  if (!keywords) return nullptr;
  return PyObject_Vectorcall(function, arguments.data(), positional_count, keywords.get());
}

// A tracer was not told of the stub's start, so it must not be told of its end. Tracing is
// suspended until the frame is cleared, which releases `f_locals`.
void HideEndFromTracers(PyThreadState* thread, RawFrame* frame) {
  // Finalisers that run now can still be traced.
  for (int slot = 0; slot < frame->f_code->co_nlocalsplus; ++slot)
    Py_CLEAR(frame->localsplus[slot]);
  frame->f_locals = PyCapsule_New(thread, nullptr, [](PyObject* capsule) {
    PyThreadState_LeaveTracing(static_cast<PyThreadState*>(PyCapsule_GetPointer(capsule, nullptr)));
  });
  if (frame->f_locals == nullptr) return PyErr_Clear();
  PyThreadState_EnterTracing(thread);
}

PyObject* EnterFromStub(PyObject* /*entry*/) {
  PyThreadState* thread = PyThreadState_Get();
  RawFrame* raw = thread->cframe->current_frame;
  Frame frame(thread, raw);
  frame.Unlink();
  PyObject* result = nullptr;
  try {
    result = RepeatCall(raw);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  }
  PyRef raised = result == nullptr ? TakeException() : PyRef();
  if (IsTraced(thread) && raw->f_locals == nullptr) HideEndFromTracers(thread, raw);
  raised_in_stub = raised.release();
  frame.Link();
  return result;
}

PyObject* GetRealCode(PyObject* function, void* closure) {
  const PyRef held = PyRef::Steal(usual_code_getter(function, closure));
  return held ? Py_NewRef(CodeOf(function)) : nullptr;
}

// Makes `stub_entry` an object, and has the `__code__` of functions see through stubs.
bool PrepareForStubs() {
  static PyNumberMethods operators = {
      .nb_positive = [](PyObject*) { return std::exchange(raised_in_stub, nullptr); }};
  static PyTypeObject type = {.ob_base = {{1, nullptr}, 0},
                              .tp_name = "stillframe.StubEntry",
                              .tp_as_number = &operators,
                              .tp_flags = Py_TPFLAGS_DEFAULT,
                              .tp_iternext = EnterFromStub};
  if (PyType_Ready(&type) < 0) return false;
  stub_entry = {1, &type};
  auto* descriptor = reinterpret_cast<PyGetSetDescrObject*>(
      PyDict_GetItemString(PyFunction_Type.tp_dict, "__code__"));
  static PyGetSetDef accessors = *descriptor->d_getset;
  usual_code_getter = std::exchange(accessors.get, GetRealCode);
  descriptor->d_getset = &accessors;
  return true;
}

}  // namespace

// Each comprehension of a watched function needs one, and `code.replace` takes microseconds.
PyObject* NewCallStub(PyCodeObject* code) {
  if (usual_code_getter == nullptr && !PrepareForStubs()) return nullptr;
  PyRef constants = NewTuple(std::array{&stub_entry, AsObject(code)});
  PyRef no_handlers = PyRef::Steal(PyBytes_FromStringAndSize("", 0));
  if (!constants || !no_handlers) return nullptr;
  constexpr int kUnits = kStubBytecode.size();
  PyCodeObject* stub = PyObject_NewVar(PyCodeObject, &PyCode_Type, kUnits);
  if (stub == nullptr) return nullptr;
  const PyVarObject head = stub->ob_base;
  *stub = *code;
  stub->ob_base = head;
  for (PyObject* shared : {code->co_names, code->co_localsplusnames, code->co_localspluskinds,
                           code->co_filename, code->co_name, code->co_qualname, code->co_linetable})
    Py_INCREF(shared);
  stub->co_consts = constants.release();
  stub->co_exceptiontable = no_handlers.release();
  stub->co_stacksize = std::max(code->co_stacksize, 2);
  stub->co_warmup = -1;
  stub->co_weakreflist = nullptr;
  stub->co_extra = nullptr;
  stub->_co_code = nullptr;
  stub->_co_linearray = nullptr;
  stub->_co_linearray_entry_size = 0;
  stub->_co_firsttraceable = kUnits;
  std::memcpy(stub->co_code_adaptive, kStubBytecode.data(), sizeof(kStubBytecode));
  return AsObject(stub);
}

}  // namespace stillframe::cpython
#endif
