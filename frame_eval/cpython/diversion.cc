#include "frame_eval/cpython/diversion.h"

#include <opcode.h>

#include "frame_eval/cpython/call_stub.h"

namespace stillframe::cpython {
namespace {

vectorcallfunc usual_call = nullptr;
vectorcallfunc our_call = nullptr;
void (*observer_of_new)(PyObject*) = nullptr;

PyFunctionObject& FieldsOf(PyObject* function) {
  return *reinterpret_cast<PyFunctionObject*>(function);
}

// Reads CPython's own vectorcall from a new function, since not every version exports it.
vectorcallfunc FindUsualCall(PyObject* model) {
  const PyRef code = PyRef::Steal(AsObject(PyCode_NewEmpty("", "", 0)));
  const PyRef made =
      PyRef::Steal(code ? PyFunction_New(code.get(), PyFunction_GET_GLOBALS(model)) : nullptr);
  if (!made) PyErr_Clear();
  return made ? FieldsOf(made.get()).vectorcall : nullptr;
}

// Whether an accelerated function gets a stub. On 3.14 a specialised read of a property looks only
// at the getter's code, so what could be a getter needs one. A specialised call of `__init__` does
// not check the code at all, and would run the stub.
bool NeedsStub(const PyCodeObject* code) {
  return PY_MINOR_VERSION == 11 ||
         (PY_MINOR_VERSION == 14 && code->co_argcount == 1 && (code->co_flags & CO_NESTED) == 0 &&
          PyUnicode_CompareWithASCIIString(code->co_name, "__init__") != 0);
}

// Sets the vectorcall. The function gets a stub if there is a `state`, and its real code otherwise.
bool SetCall(PyObject* function, vectorcallfunc call, PyObject* state) {
  PyCodeObject* real = CodeOf(function);
  PyObject* code = state != nullptr ? NewCallStub(real, state) : Py_NewRef(real);
  if (code == nullptr) return false;
#if PY_MINOR_VERSION == 11
  FieldsOf(function).vectorcall = call;
  FieldsOf(function).func_version = 0;
#else
  PyFunction_SetVectorcall(&FieldsOf(function), call);
#endif
#if PY_MINOR_VERSION >= 13
  // Unless its version is restored, CPython would never specialise a call of the function again.
  if (call == usual_call) FieldsOf(function).func_version = real->co_version;
#endif
  Py_SETREF(FieldsOf(function).func_code, code);
  return true;
}

}  // namespace

void Divert(PyObject* function, vectorcallfunc target) {
  if (usual_call == nullptr) usual_call = FindUsualCall(function);
  if (FieldsOf(function).vectorcall != usual_call) return;
  our_call = target;
  if (!SetCall(function, target, NeedsStub(CodeOf(function)) ? Py_None : nullptr))
    PyErr_Clear();  // The function is then left alone.
}

void EndDiversion(PyObject* function) {
  if (our_call != nullptr && FieldsOf(function).vectorcall == our_call)
    SetCall(function, usual_call, nullptr);
}

bool DivertWithState(PyObject* function, vectorcallfunc target, PyObject* state) {
  if (usual_call == nullptr) usual_call = FindUsualCall(function);
  return SetCall(function, target, state);
}

PyObject* CopyFunction(PyObject* function) {
  PyObject* copy = PyFunction_New(AsObject(CodeOf(function)), PyFunction_GET_GLOBALS(function));
  if (copy == nullptr) return nullptr;
  using Fields = PyFunctionObject;
  for (PyObject* Fields::* part : {
           &Fields::func_builtins,
           &Fields::func_name,
           &Fields::func_qualname,
           &Fields::func_defaults,
           &Fields::func_kwdefaults,
           &Fields::func_closure,
           &Fields::func_doc,
           &Fields::func_module,
           &Fields::func_annotations,
#if PY_MINOR_VERSION >= 12
           &Fields::func_typeparams,
#endif
#if PY_MINOR_VERSION >= 14
           &Fields::func_annotate,
#endif
       })
    Py_XSETREF(FieldsOf(copy).*part, Py_XNewRef(FieldsOf(function).*part));
  return copy;
}

PyObject* NewFunction(PyObject* code, PyObject* globals) {
  PyObject* function = PyFunction_New(code, globals);
  if (function != nullptr && observer_of_new != nullptr) observer_of_new(function);
  return function;
}

void ObserveNewFunctions(void (*observer)(PyObject*)) { observer_of_new = observer; }

PyObject* CallUndiverted(PyObject* function, PyObject* const* arguments, size_t count,
                         PyObject* keywords) {
  if (usual_call == nullptr) return PyObject_Vectorcall(function, arguments, count, keywords);
  PyObject* result = usual_call(function, arguments, count, keywords);
#if PY_MINOR_VERSION == 11
  // A generator takes its code from the function, and not from the frame.
  if (result != nullptr &&
      (PyGen_CheckExact(result) || PyCoro_CheckExact(result) || PyAsyncGen_CheckExact(result))) {
    PyCodeObject*& code = reinterpret_cast<PyGenObject*>(result)->gi_code;
    PyCodeObject* real = BehindStub(code);
    Py_INCREF(real);
    Py_SETREF(code, real);
  }
#endif
  return result;
}

std::pair<int, int> SpanOfLoops(PyCodeObject* code) {
  const PyRef bytes = PyRef::Steal(PyCode_GetCode(code));
  if (!bytes) PyErr_Clear();
  std::pair<int, int> span = {-1, -1};
  int argument = 0;
  for (int unit = 0; bytes && unit < PyBytes_GET_SIZE(bytes.get()) / 2; ++unit) {
    const auto* word =
        reinterpret_cast<uint8_t*>(PyBytes_AS_STRING(bytes.get())) + (ptrdiff_t{2} * unit);
    argument |= word[1];
#if PY_MINOR_VERSION == 11
    const bool jumps_back = word[0] == JUMP_BACKWARD || (word[0] >= POP_JUMP_BACKWARD_IF_NOT_NONE &&
                                                         word[0] <= POP_JUMP_BACKWARD_IF_TRUE);
#else
    const bool jumps_back = word[0] == JUMP_BACKWARD;
#endif
    const int target = std::max(unit - argument, 0);
    if (jumps_back) span = {span.first < 0 ? target : std::min(span.first, target), unit + 1};
    argument = word[0] == EXTENDED_ARG ? argument << 8 : 0;
  }
  return span;
}

bool HasInnerCode(PyCodeObject* code) {
  return std::ranges::any_of(ItemsOfSequence(code->co_consts),
                             [](PyObject* constant) { return PyCode_Check(constant); });
}

}  // namespace stillframe::cpython
