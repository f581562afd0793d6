#include "frame_eval/support/python.h"

#include <opcode.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/tuning.h"

namespace stillframe {

PyObject stub_entry;

namespace {

PyRef Filled(PyObject* sequence, std::span<PyObject* const> items) {
  for (size_t i = 0; sequence != nullptr && i < items.size(); ++i) {
    PySequence_Fast_ITEMS(sequence)[i] = Py_NewRef(items[i]);
  }
  return PyRef::Steal(sequence);
}

thread_local int64_t interruptions = 0;

// A signal handler's frame is recognised by its arguments: a number and the frame it interrupted.
bool HasArgumentsOfHandler(std::span<PyObject* const> values, PyObject* caller) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (i > 0 && values[i] == caller && PyLong_Check(values[i - 1])) return true;
    if (PyTuple_CheckExact(values[i]) && Py_SIZE(values[i]) >= 2 &&
        HasArgumentsOfHandler(ItemsOfSequence(values[i]).last(2), caller))
      return true;
  }
  return false;
}

bool IsOfSignalHandler(PyFrameObject* frame) {
  const PyRef caller = PyRef::Steal(AsObject(PyFrame_GetBack(frame)));
  const PyRef locals = PyRef::Steal(PyFrame_GetLocals(frame));
  const PyRef values = PyRef::Steal(locals ? PyMapping_Values(locals.get()) : nullptr);
  PyErr_Clear();
  return values && HasArgumentsOfHandler(ItemsOfSequence(values.get()), caller.get());
}

bool WasMadeWithoutArguments(PyObject* exception) {
  const PyRef init = PyRef::Borrow(_PyType_Lookup(Py_TYPE(exception), Name<"__init__">()));
  if (!init || !PyFunction_Check(init.get()))
    return Py_SIZE(reinterpret_cast<PyBaseExceptionObject*>(exception)->args) == 0;
  const PyObject* defaults = PyFunction_GET_DEFAULTS(init.get());
  return CodeOf(init.get())->co_argcount <= 1 + (defaults != nullptr ? Py_SIZE(defaults) : 0);
}

// Another thread can send only the class of an exception, which then appears in Python code that
// has not raised it. C code gives its errors a message, but for the few classes that are named
// here. `origin` is the innermost entry of the traceback.
bool IsFromOtherThread(PyObject* exception, const PyTracebackObject& origin) {
  for (PyObject* type : {PyExc_StopIteration, PyExc_MemoryError, PyExc_NotImplementedError}) {
    if (PyErr_GivenExceptionMatches(exception, type) != 0) return false;
  }
  if (!WasMadeWithoutArguments(exception)) return false;
  const PyRef owner = PyRef::Steal(AsObject(PyFrame_GetCode(origin.tb_frame)));
  auto* code = reinterpret_cast<PyCodeObject*>(owner.get());
  // Cython makes up empty code for its tracebacks.
  if (Py_SIZE(code->co_consts) + Py_SIZE(code->co_names) + code->co_nlocals == 0) return false;
  const PyRef units = PyRef::Steal(PyCode_GetCode(code));
  PyErr_Clear();
  return units && origin.tb_lasti >= 0 && origin.tb_lasti < Py_SIZE(units.get()) &&
         static_cast<uint8_t>(PyBytes_AS_STRING(units.get())[origin.tb_lasti]) != RAISE_VARARGS;
}

// Has CPython raise the exception in this thread, when it next checks for pending work.
void PutOff(PyRef interruption) {
  ++interruptions;
  if (syscall(SYS_gettid) != getpid()) {
    PyThreadState_SetAsyncExc(PyThread_get_thread_ident(), AsObject(Py_TYPE(interruption.get())));
    return;
  }
  const auto raise = [](void* exception) {
    RestoreException(PyRef::Steal(static_cast<PyObject*>(exception)));
    return -1;
  };
  if (Py_AddPendingCall(raise, interruption.get()) == 0) interruption.release();
}

}  // namespace

PyRef NewTuple(std::span<PyObject* const> items) {
  return Filled(PyTuple_New(std::ssize(items)), items);
}

PyRef NewList(std::span<PyObject* const> items) {
  return Filled(PyList_New(std::ssize(items)), items);
}

PyRef FindAttribute(PyObject* object, const char* name) {
  if (object == nullptr) {
    DropError();
    return {};
  }
  return RetryIfInterrupted([&] { return PyObject_GetAttrString(object, name); });
}

std::string ToString(PyObject* object) {
  const PyRef text = object != nullptr && PyUnicode_CheckExact(object)
                         ? PyRef::Borrow(object)
                         : RetryIfInterrupted([&] { return PyObject_Str(object); });
  const PyRef bytes = PyRef::Steal(
      text ? PyUnicode_AsEncodedString(text.get(), "utf-8", "surrogatepass") : nullptr);
  if (bytes) return PyBytes_AS_STRING(bytes.get());
  DropError();
  return "?";
}

PyRef ToPython(const std::string& text) {
  return PyRef::Steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogatepass"));
}

PyRef TakeException() {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  // A failed import leaves none, although the exception still has the frames of importlib.
  if (value != nullptr && PyExceptionInstance_Check(value))
    Py_XSETREF(reinterpret_cast<PyBaseExceptionObject*>(value)->traceback, Py_XNewRef(traceback));
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return PyRef::Steal(value);
}

void RestoreException(PyRef exception) {
  PyObject* value = exception.release();
  PyErr_Restore(Py_NewRef(Py_TYPE(value)), value, PyException_GetTraceback(value));
}

PyRef TakeInterruption() {
  if (PyErr_Occurred() == nullptr) return {};
  PyRef exception = TakeException();
  if (PyErr_GivenExceptionMatches(exception.get(), PyExc_Exception) == 0) return exception;
  const PyRef traceback = PyRef::Steal(PyException_GetTraceback(exception.get()));
  for (const auto* entry = reinterpret_cast<PyTracebackObject*>(traceback.get()); entry != nullptr;
       entry = entry->tb_next) {
    if (IsOfSignalHandler(entry->tb_frame) ||
        (entry->tb_next == nullptr && IsFromOtherThread(exception.get(), *entry)))
      return exception;
  }
  return {};
}

void DropError() {
  if (PyRef interruption = TakeInterruption()) PutOff(std::move(interruption));
}

std::string TakeErrorText() {
  const PyRef exception = TakeException();
  std::string text = ToString(exception.get());
  RestoreException(exception);
  DropError();
  return text;
}

PyRef RetryIfInterrupted(absl::FunctionRef<PyObject*()> call) {
  PyRef result;
  PyRef last;
  for (int tries = 0; tries <= tuning::kMostInterruptions; ++tries) {
    result = PyRef::Steal(call());
    PyRef interruption = result ? PyRef() : TakeInterruption();
    if (!interruption) break;
    last = std::move(interruption);
  }
  if (last) PutOff(std::move(last));
  return result;
}

int64_t CountOfInterruptions() { return interruptions; }

}  // namespace stillframe
