// Includes Python's C API, and adds the helpers that all of frame_eval uses with it.
//
// These are `PyRef`, which owns a reference; accessors that see through the stub of a diverted
// function; and ways to drop an error without losing one that a signal handler has raised.
#pragma once

#define PY_SSIZE_T_CLEAN
// CPython 3.11 declares the tracemalloc functions outside its own `extern "C"`.
extern "C" {
#include <Python.h>
}

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"

namespace stillframe {

class PyRef {
 public:
  PyRef() = default;
  // Both accept null.
  static PyRef Steal(PyObject* object) { return PyRef(object); }
  static PyRef Borrow(PyObject* object) { return PyRef(Py_XNewRef(object)); }

  PyRef(const PyRef& other) : object_(Py_XNewRef(other.object_)) {}
  PyRef(PyRef&& other) noexcept : object_(other.release()) {}
  PyRef& operator=(PyRef other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~PyRef() { Py_XDECREF(object_); }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  explicit PyRef(PyObject* object) : object_(object) {}

  PyObject* object_ = nullptr;
};

template <typename T>
PyObject* AsObject(T* object) {
  return reinterpret_cast<PyObject*>(object);
}

inline PyTypeObject* AsType(PyObject* type) { return reinterpret_cast<PyTypeObject*>(type); }

// A diverted function may hold a stub in place of its code; see cpython/diversion.h. The last
// three constants of a stub are its state, the real code, and this object, which marks it as a
// stub.
extern PyObject stub_entry;

// `index` counts back from the last constant. Returns null if the code is not a stub.
inline PyObject* ConstantOfStub(const PyCodeObject* code, int index) {
  const Py_ssize_t count = PyTuple_GET_SIZE(code->co_consts);
  const bool is_stub = count > 0 && PyTuple_GET_ITEM(code->co_consts, count - 1) == &stub_entry;
  return is_stub ? PyTuple_GET_ITEM(code->co_consts, count - 1 - index) : nullptr;
}

// Returns the real code for a stub, and any other code as it is.
inline PyCodeObject* BehindStub(PyCodeObject* code) {
  PyObject* real = ConstantOfStub(code, 1);
  return real != nullptr ? reinterpret_cast<PyCodeObject*>(real) : code;
}

// Returns the decoration's capsule, `None` for an accelerated function, or null if there is no
// stub.
inline PyObject* StateOfStub(PyObject* function) {
  return ConstantOfStub(reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(function)), 2);
}

inline bool IsDecoratedFunction(PyObject* object) {
  const PyObject* state = PyFunction_Check(object) ? StateOfStub(object) : nullptr;
  return state != nullptr && state != Py_None;
}

inline bool IsUndecoratedFunction(PyObject* object) {
  return PyFunction_Check(object) && !IsDecoratedFunction(object);
}

// Use this in place of `PyFunction_GET_CODE`.
inline PyCodeObject* CodeOf(PyObject* function) {
  return BehindStub(reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(function)));
}

inline std::span<PyObject* const> Borrowed(std::span<const PyRef> references) {
  static_assert(sizeof(PyRef) == sizeof(PyObject*));
  return {reinterpret_cast<PyObject* const*>(references.data()), references.size()};
}

// Returns the items of a tuple or a list. The span is valid until the list changes.
inline std::span<PyObject* const> ItemsOfSequence(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), static_cast<size_t>(Py_SIZE(sequence))};
}

// Any Python code, and some C code, may run a signal handler. An exception from a handler, or one
// that another thread sends with `PyThreadState_SetAsyncExc`, is called an interruption. It is
// meant for the program, and says nothing about the call that it came out of. `PyErr_Clear` would
// lose it, so use the following functions instead.

// Clears the error, if any, and returns it if it is an interruption.
PyRef TakeInterruption();
// Clears the error, if any. An interruption is raised again when CPython next checks for signals.
void DropError();
// Does the same, and returns the error's text.
std::string TakeErrorText();
// Makes a call that is safe to repeat, and repeats it if it is interrupted. Returns null if it
// fails, with the error dropped.
PyRef RetryIfInterrupted(absl::FunctionRef<PyObject*()> call);
// Returns how many interruptions this thread has put off so far.
int64_t CountOfInterruptions();

// Returns a borrowed reference or null, with no error set.
inline PyObject* LookUp(PyObject* dict, PyObject* key) {
  PyObject* found = PyDict_GetItemWithError(dict, key);
  if (found == nullptr) DropError();
  return found;
}

PyRef NewTuple(std::span<PyObject* const> items);
PyRef NewList(std::span<PyObject* const> items);

// Lets a string literal be a template argument.
template <size_t kSize>
struct Literal {
  constexpr Literal(const char (&literal)[kSize]) { std::copy_n(literal, kSize, text.begin()); }
  std::array<char, kSize> text;
};

// An interned string that lives for good: `Name<"__call__">()`.
template <Literal kText>
PyObject* Name() {
  static PyObject* const name = PyUnicode_InternFromString(kText.text.data());
  return name;
}

// These return null, and leave no error set, if there is no such thing.
PyRef FindAttribute(PyObject* object, const char* name);
// If the program has replaced a function or a class of the module, this gives the original, as
// long as that can be found; see originals.h.
PyRef FindInModule(const char* module, const char* name);

// Imports the module if it has to. Returns null if that fails, with no error set.
PyRef ImportModule(const char* module);
// Does the same, except that NumPy is missing until the program has imported it.
PyRef FindModule(const char* module);
// Returns a borrowed reference to the module if it has been imported, and otherwise null. A module
// of the program's that has the name of a standard one, such as its own `bisect.py`, does not count
// here or in the other functions that take the name of a module.
PyObject* ModuleNamed(const char* module);

// The folder that holds the module's file, with a slash at the end.
std::string FolderOf(const char* module);

// Whether the module is imported, and no thread is still running its body. It imports nothing.
bool IsImported(const char* module);

// Returns `str(object)`. A file name that is not valid UTF-8 survives a round trip via `ToPython`.
std::string ToString(PyObject* object);
PyRef ToPython(const std::string& text);

// The first clears the pending exception and returns it. The second makes it pending again.
PyRef TakeException();
void RestoreException(PyRef exception);

// Whether an `except` clause may name it: it is a class of exceptions, or a tuple of those.
inline bool CanBeCaught(PyObject* wanted) {
  return std::ranges::all_of(
      PyTuple_Check(wanted) ? ItemsOfSequence(wanted) : std::span(&wanted, 1),
      [](PyObject* type) { return PyExceptionClass_Check(type); });
}

// Only CPython can make a generator, and the generator then owns the frame.
inline bool MakesGenerator(const PyCodeObject* code) {
  return (code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)) != 0;
}

}  // namespace stillframe
