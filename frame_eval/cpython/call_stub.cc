#define Py_BUILD_CORE_MODULE
#include "frame_eval/cpython/call_stub.h"

#if PY_MINOR_VERSION == 11
#include <internal/pycore_frame.h>
#include <opcode.h>
#endif

#include <cstring>

#include "absl/container/inlined_vector.h"
#include "frame_eval/cpython/frame.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::cpython {
namespace {

#if PY_MINOR_VERSION == 11
// Without a `RESUME`, CPython regards the frame as not yet started, and reports no call to a trace
// function. An exception leaves by `RERAISE`, since on 3.11.0 any other way would add the stub to
// its traceback.
constexpr auto kStubBytecode = std::to_array<_Py_CODEUNIT>({
    _Py_MAKECODEUNIT(LOAD_CONST, 2),
    _Py_MAKECODEUNIT(FOR_ITER, 3),  // Calls `EnterFromStub`, and jumps if that gives nothing.
    _Py_MAKECODEUNIT(SWAP, 2),
    _Py_MAKECODEUNIT(POP_TOP, 0),
    _Py_MAKECODEUNIT(RETURN_VALUE, 0),
    _Py_MAKECODEUNIT(LOAD_CONST, 2),
    _Py_MAKECODEUNIT(UNARY_POSITIVE, 0),  // Takes `raised_in_stub`.
    _Py_MAKECODEUNIT(RERAISE, 0),
});

// Carries an exception from `FOR_ITER` to `UNARY_POSITIVE`. No other thread can run between them.
PyObject* raised_in_stub = nullptr;

// The last call that a stub has begun. The callee reads this before any other code can run.
struct {
  RawFrame* frame = nullptr;
  PyObject* const* arguments = nullptr;
} stub_call;

PyObject* CallFromStub(RawFrame* frame, PyObject* const* arguments, size_t count,
                       PyObject* keywords) {
  stub_call = {frame, arguments};
  PyObject* result = frame->f_func->vectorcall(AsObject(frame->f_func), arguments, count, keywords);
  stub_call = {};
  return result;
}

// Calls the function of a frame with the arguments that are bound in it.
PyObject* RepeatCall(RawFrame* frame) {
  const PyCodeObject* code = frame->f_code;
  PyObject** slots = frame->localsplus;
  const int named_count = code->co_argcount + code->co_kwonlyargcount;
  if (code->co_kwonlyargcount == 0 && (code->co_flags & (CO_VARARGS | CO_VARKEYWORDS)) == 0)
    return CallFromStub(frame, slots, named_count, nullptr);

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
  return CallFromStub(frame, arguments.data(), positional_count, keywords.get());
}

// A trace function was not told of the stub's start, so it must not be told of its end. Tracing is
// suspended, and a capsule in `f_locals` turns it on again when the frame is cleared.
void HideEndFromTracers(PyThreadState* thread, RawFrame* frame) {
  // The locals are released first, so that their finalisers can still be traced.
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
  if (thread->cframe->use_tracing != 0 && raw->f_locals == nullptr) HideEndFromTracers(thread, raw);
  raised_in_stub = raised.release();
  frame.Link();
  return result;
}

void AddEntryPoints(PyTypeObject& type) {
  static PyNumberMethods operators = {
      .nb_positive = [](PyObject*) { return std::exchange(raised_in_stub, nullptr); }};
  type.tp_as_number = &operators;
  type.tp_iternext = EnterFromStub;
}

// The code object is built by hand, because each comprehension of an eager function needs a stub,
// and `code.replace` takes microseconds.
PyObject* MakeStub(PyCodeObject* code, PyRef constants) {
  PyRef no_handlers = PyRef::Steal(PyBytes_FromStringAndSize("", 0));
  if (!no_handlers) return nullptr;
  constexpr int kUnits = kStubBytecode.size();
  PyCodeObject* stub = PyObject_NewVar(PyCodeObject, &PyCode_Type, kUnits);
  if (stub == nullptr) return nullptr;
  const PyVarObject head = stub->ob_base;
  *stub = *code;
  stub->ob_base = head;
  for (PyObject* shared : {code->co_names, code->co_localsplusnames, code->co_localspluskinds,
                           code->co_filename, code->co_name, code->co_qualname})
    Py_INCREF(shared);
  stub->co_consts = constants.release();
  // CPython would write past the end of an array if the lines were those of longer code.
  stub->co_linetable = Py_NewRef(no_handlers.get());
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

#else
void AddEntryPoints(PyTypeObject& /*type*/) {}

PyObject* MakeStub(PyCodeObject* code, const PyRef& constants) {
  const PyRef replace = PyRef::Steal(PyObject_GetAttrString(AsObject(code), "replace"));
  if (!replace) return nullptr;
  const PyRef changes = PyRef::Steal(
      Py_BuildValue("{sNsi}", "co_consts", PySequence_Concat(code->co_consts, constants.get()),
                    "co_flags", code->co_flags & ~CO_OPTIMIZED));
  return changes ? PyObject_VectorcallDict(replace.get(), nullptr, 0, changes.get()) : nullptr;
}
#endif

// In the accessors that follow, `usual` is CPython's own definition of the attribute.
const PyGetSetDef& AsDefinition(void* usual) { return *static_cast<const PyGetSetDef*>(usual); }

PyObject* GetAsUsual(PyObject* function, void* usual) {
  return AsDefinition(usual).get(function, AsDefinition(usual).closure);
}

PyObject* GetRealCode(PyObject* function, void* usual) {
  const PyRef held = PyRef::Steal(GetAsUsual(function, usual));
  return held ? Py_NewRef(CodeOf(function)) : nullptr;
}

// Sets an attribute of a function, and puts a new stub in front of new code. The undecorated copy
// of a decorated function gets the value too, since `inspect.signature` reads that copy; see
// `_jit/in_place.py`.
int SetBehindStub(PyObject* function, PyObject* value, void* usual) {
  const PyGetSetDef& definition = AsDefinition(usual);
  auto* fields = reinterpret_cast<PyFunctionObject*>(function);
  const PyRef state = PyRef::Borrow(StateOfStub(function));
  if (definition.set(function, value, definition.closure) < 0) return -1;
  if (state && StateOfStub(function) == nullptr) {
    PyObject* stub = NewCallStub(CodeOf(function), state.get());
    if (stub == nullptr) return -1;
    Py_SETREF(fields->func_code, stub);
  }
  PyObject* attributes = IsDecoratedFunction(function) ? fields->func_dict : nullptr;
  const PyRef undecorated =
      attributes != nullptr ? FindAttribute(attributes, "undecorated") : PyRef();
  return undecorated ? PyObject_SetAttrString(undecorated.get(), definition.name, value) : 0;
}

void ReplaceAccessors(PyGetSetDef& ours) {
  auto* descriptor = reinterpret_cast<PyGetSetDescrObject*>(
      FindInType(&PyFunction_Type, PyRef::Steal(PyUnicode_FromString(ours.name)).get()));
  ours.doc = descriptor->d_getset->doc;
  ours.closure = std::exchange(descriptor->d_getset, &ours);
}

// Initialises `stub_entry`, and replaces the accessors of function attributes so as to hide stubs.
bool PrepareForStubs() {
  static PyTypeObject type = {.ob_base = {PyObject_HEAD_INIT(nullptr) 0},
                              .tp_name = "stillframe.StubEntry",
                              .tp_flags = Py_TPFLAGS_DEFAULT};
  AddEntryPoints(type);
  if (PyType_Ready(&type) < 0) return false;
  PyObject_Init(&stub_entry, &type);
  static std::array<PyGetSetDef, 4> accessors = {{{"__code__", GetRealCode, SetBehindStub},
                                                  {"__annotations__", GetAsUsual, SetBehindStub},
                                                  {"__defaults__", GetAsUsual, SetBehindStub},
                                                  {"__kwdefaults__", GetAsUsual, SetBehindStub}}};
  for (PyGetSetDef& ours : accessors) ReplaceAccessors(ours);
  return true;
}

}  // namespace

PyObject* NewCallStub(PyCodeObject* code, PyObject* state) {
  if (Py_TYPE(&stub_entry) == nullptr && !PrepareForStubs()) return nullptr;
  PyRef constants = NewTuple(std::array{state, AsObject(code), &stub_entry});
  return constants ? MakeStub(code, std::move(constants)) : nullptr;
}

std::span<uintptr_t> SlotsOfCallingStub([[maybe_unused]] PyObject* function,
                                        [[maybe_unused]] PyObject* const* arguments) {
#if PY_MINOR_VERSION == 11
  RawFrame* frame = stub_call.frame;
  if (frame != nullptr && stub_call.arguments == arguments && AsObject(frame->f_func) == function) {
    return {reinterpret_cast<uintptr_t*>(frame->localsplus),
            static_cast<size_t>(frame->f_code->co_nlocalsplus)};
  }
#endif
  return {};
}

}  // namespace stillframe::cpython
