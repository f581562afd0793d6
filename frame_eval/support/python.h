// The Python C API, and the one type that owns a reference.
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
// constants of a stub are a state, the code that it stands for, and this object.
extern PyObject stub_entry;

// Counted from the last. Null if the code is not a stub.
inline PyObject* ConstantOfStub(const PyCodeObject* code, int index) {
  const Py_ssize_t count = PyTuple_GET_SIZE(code->co_consts);
  const bool is_stub = count > 0 && PyTuple_GET_ITEM(code->co_consts, count - 1) == &stub_entry;
  return is_stub ? PyTuple_GET_ITEM(code->co_consts, count - 1 - index) : nullptr;
}

inline PyCodeObject* BehindStub(PyCodeObject* code) {
  PyObject* real = ConstantOfStub(code, 1);
  return real != nullptr ? reinterpret_cast<PyCodeObject*>(real) : code;
}

// It is `None` unless the function is decorated, and null if it has no stub.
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

// Of a tuple or a list, until it changes.
inline std::span<PyObject* const> ItemsOfSequence(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), static_cast<size_t>(Py_SIZE(sequence))};
}

// Any Python code, and some C code, may run a signal handler. What that raises is an
// *interruption*: it is meant for the program, and says nothing of the call that it came out of.
// Hence these, in place of `PyErr_Clear`.

// Clears the error, if any, and returns it if it is an interruption.
PyRef TakeInterruption();
// Clears the error, if any. An interruption is put off until the interpreter's next turn.
void DropError();
// The same, for the sake of its text.
std::string TakeErrorText();
// For a call that can be repeated, which it is if it is interrupted. Null if it fails, with the
// error dropped.
PyRef Insist(absl::FunctionRef<PyObject*()> call);
// How many this thread has put off.
int64_t CountOfInterruptions();

// Borrowed or null, with no error set.
inline PyObject* LookUp(PyObject* dict, PyObject* key) {
  PyObject* found = PyDict_GetItemWithError(dict, key);
  if (found == nullptr) DropError();
  return found;
}

PyRef NewTuple(std::span<PyObject* const> items);
PyRef NewList(std::span<PyObject* const> items);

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

// Imports the module if it has to. Null if that fails, with no error set.
PyRef FindModule(const char* module);

// Whether the program has the module, and no thread is still running its body. Imports nothing.
bool IsImported(const char* module);

// `str(object)`. A file name that is not valid UTF-8 survives the round trip through `ToPython`.
std::string ToString(PyObject* object);
PyRef ToPython(const std::string& text);

// Takes the exception that is set, and sets it again.
PyRef TakeException();
void RestoreException(PyRef exception);

}  // namespace stillframe
