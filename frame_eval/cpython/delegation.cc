#include "frame_eval/cpython/delegation.h"

#include "absl/container/inlined_vector.h"
#include "frame_eval/cpython/frame.h"

namespace stillframe::cpython {
namespace {

// An iterator that only raises. It stands in for a generator that has just ended, so that the one
// outside gets its exception or its result when it asks for the next item.
struct Ending {
  PyObject head;
  PyObject* exception;
};

PyTypeObject* TypeOfEnding() {
  static PyTypeObject* type = nullptr;
  constexpr iternextfunc kRaise = [](PyObject* self) -> PyObject* {
    if (PyObject* exception = std::exchange(reinterpret_cast<Ending*>(self)->exception, nullptr))
      RestoreException(PyRef::Steal(exception));
    return nullptr;
  };
  static std::array slots = {PyType_Slot{Py_tp_iternext, reinterpret_cast<void*>(kRaise)},
                             PyType_Slot{}};
  static PyType_Spec spec = {"stillframe.Ending", sizeof(Ending), 0,
                             Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  if (type == nullptr) type = AsType(PyType_FromSpec(&spec));
  return type;
}

// `result` is what the inner generator has returned, or null if it has raised. If memory runs out,
// the outer one only finds that it has ended.
void PassOnEnd(PyObject* outer, const PyRef& result) {
  if (result.get() == Py_None) return;
  const PyRef exception = result
                              ? PyRef::Steal(PyObject_CallOneArg(PyExc_StopIteration, result.get()))
                              : TakeException();
  PyTypeObject* type = exception ? TypeOfEnding() : nullptr;
  PyRef ending = PyRef::Steal(type != nullptr ? PyType_GenericAlloc(type, 0) : nullptr);
  if (!ending) return DropError();
  reinterpret_cast<Ending*>(ending.get())->exception = Py_NewRef(exception.get());
  ReplaceDelegate(outer, std::move(ending));
}

}  // namespace

PyObject* NextOfGenerator(PyThreadState* thread, PyObject* generator) {
  // Each generator is kept alive by the one outside it.
  absl::InlinedVector<PyObject*, 32> outer;
  PyObject* inner = generator;
  while (PyObject* delegate = EnterIfDelegating(thread, inner))
    outer.push_back(std::exchange(inner, delegate));
  PyObject* item = nullptr;
  while (!outer.empty()) {
    const bool has_item = PyIter_Send(inner, Py_None, &item) == PYGEN_NEXT;
    inner = outer.back();
    for (size_t count = has_item ? outer.size() : 1; count > 0; --count) {
      LeaveDelegating(thread, outer.back());
      outer.pop_back();
    }
    if (has_item) return item;
    PassOnEnd(inner, PyRef::Steal(item));
  }
  return PyIter_Next(generator);
}

}  // namespace stillframe::cpython
