#include "frame_eval/support/python.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "frame_eval/support/originals.h"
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

PyRef ImportModule(const char* module) {
  return RetryIfInterrupted([&] {
    PyObject* imported = PyImport_GetModule(ToPython(module).get());
    if (imported != nullptr || PyErr_Occurred() != nullptr) return imported;
    const PyRef imports = PyRef::Steal(PyImport_ImportModule("stillframe._jit.imports"));
    return imports ? PyObject_CallMethod(imports.get(), "load", "s", module) : nullptr;
  });
}

PyRef FindModule(const char* module) {
  if (std::string_view(module).starts_with("numpy") && !IsImported("numpy")) return {};
  return ImportModule(module);
}

PyRef FindInModule(const char* module, const char* name) {
  PyRef bound = FindAttribute(FindModule(module).get(), name);
  if (!bound || PyCallable_Check(bound.get()) == 0) return bound;
  PyObject* original = FindOriginal(module, name, bound.get());
  return original != nullptr ? PyRef::Borrow(original) : bound;
}

std::string FolderOf(const char* module) {
  const std::string file = ToString(FindInModule(module, "__file__").get());
  return file.substr(0, file.rfind('/') + 1);
}

bool IsImported(const char* module) {
  PyObject* found = PyDict_GetItemString(PyImport_GetModuleDict(), module);
  if (found == nullptr || !PyModule_Check(found)) return false;
  PyObject* spec = PyDict_GetItemString(PyModule_GetDict(found), "__spec__");
  return FindAttribute(spec, "_initializing").get() != Py_True;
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
    if (IsOfSignalHandler(entry->tb_frame)) return exception;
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
