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

// It is not exported on every version.
vectorcallfunc FindUsualCall(PyObject* model) {
  const PyRef code = PyRef::Steal(AsObject(PyCode_NewEmpty("", "", 0)));
  const PyRef made =
      PyRef::Steal(code ? PyFunction_New(code.get(), PyFunction_GET_GLOBALS(model)) : nullptr);
  if (!made) PyErr_Clear();
  return made ? FieldsOf(made.get()).vectorcall : nullptr;
}

#if PY_MINOR_VERSION == 11
void SetCall(PyObject* function, vectorcallfunc call) {
  PyCodeObject* real = CodeOf(function);
  PyObject* code = call == usual_call ? Py_NewRef(real) : NewCallStub(real);
  if (code == nullptr) return PyErr_Clear();  // The function is then left alone.
  FieldsOf(function).vectorcall = call;
  FieldsOf(function).func_version = 0;
  Py_SETREF(FieldsOf(function).func_code, code);
}
#else
void SetCall(PyObject* function, vectorcallfunc call) {
  PyFunction_SetVectorcall(&FieldsOf(function), call);
#if PY_MINOR_VERSION >= 13
  // Without it, no call of the function would be specialised again.
  if (call == usual_call) FieldsOf(function).func_version = CodeOf(function)->co_version;
#endif
}
#endif

}  // namespace

void Divert(PyObject* function, vectorcallfunc target) {
  if (usual_call == nullptr) usual_call = FindUsualCall(function);
  if (FieldsOf(function).vectorcall == usual_call) SetCall(function, our_call = target);
}

void EndDiversion(PyObject* function) {
  if (FieldsOf(function).vectorcall == our_call) SetCall(function, usual_call);
}

PyObject* NewFunction(PyObject* code, PyObject* globals) {
  PyObject* function = PyFunction_New(code, globals);
  if (function != nullptr && observer_of_new != nullptr) observer_of_new(function);
  return function;
}

void ObserveNewFunctions(void (*observer)(PyObject*)) { observer_of_new = observer; }

PyObject* CallUndiverted(PyObject* function, PyObject* const* arguments, size_t count,
                         PyObject* keywords) {
  return usual_call(function, arguments, count, keywords);
}

bool HasLoop(PyCodeObject* code) {
  const PyRef bytes = PyRef::Steal(PyCode_GetCode(code));
  if (!bytes) PyErr_Clear();
  for (Py_ssize_t i = 0; bytes && i < PyBytes_GET_SIZE(bytes.get()); i += 2) {
    const int opcode = static_cast<unsigned char>(PyBytes_AS_STRING(bytes.get())[i]);
#if PY_MINOR_VERSION == 11
    if (opcode >= POP_JUMP_BACKWARD_IF_NOT_NONE && opcode <= POP_JUMP_BACKWARD_IF_TRUE) return true;
#endif
    if (opcode == JUMP_BACKWARD) return true;
  }
  return false;
}

bool HasInnerCode(PyCodeObject* code) {
  return std::ranges::any_of(ItemsOfSequence(code->co_consts),
                             [](PyObject* constant) { return PyCode_Check(constant); });
}

}  // namespace stillframe::cpython
