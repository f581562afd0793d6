#include "frame_eval/objects/operations/heapq.h"

#include <cmath>

#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::objects {
namespace {

bool IsDouble(PyObject* object) {
  return PyFloat_CheckExact(object) || Py_IS_TYPE(object, &PyDoubleArrType_Type);
}

std::optional<bool> IsBefore(PyObject* left, PyObject* right) {
  const bool are_records =
      PyTuple_CheckExact(left) && PyTuple_CheckExact(right) && Py_SIZE(left) * Py_SIZE(right) > 0;
  PyObject* first = are_records ? PyTuple_GET_ITEM(left, 0) : left;
  PyObject* second = are_records ? PyTuple_GET_ITEM(right, 0) : right;
  if (IsDouble(first) && IsDouble(second) &&
      std::islessgreater(PyFloat_AS_DOUBLE(first), PyFloat_AS_DOUBLE(second)))
    return PyFloat_AS_DOUBLE(first) < PyFloat_AS_DOUBLE(second);
  // No dict may be read, since the region may have deferred assignments to it.
  const auto permits = [](PyObject* /*dict*/, bool /*changes*/) { return false; };
  const int is_before = MeetsNeed(Need::kCompared, left, permits, {&right, 1})
                            ? PyObject_RichCompareBool(left, right, Py_LT)
                            : -1;
  return is_before >= 0 ? std::optional(is_before != 0) : std::nullopt;
}

PyObject* Decline() {
  PyErr_SetNone(PyExc_TypeError);
  return nullptr;
}

PyObject* HeapPush(PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t /*count*/) {
  PyObject* heap = arguments[0];
  PyObject* item = arguments[1];
  HeapPath path;
  if (!FindPathUp(ItemsOfSequence(heap), item, IsBefore, path)) return Decline();
  if (PyList_Append(heap, item) < 0) return nullptr;
  Shift(PySequence_Fast_ITEMS(heap), path, item);
  Py_RETURN_NONE;
}

PyObject* HeapPop(PyObject* /*self*/, PyObject* heap) {
  const Py_ssize_t size = PyList_GET_SIZE(heap) - 1;
  if (size < 0) return Decline();
  PyObject* last = PyList_GET_ITEM(heap, size);
  HeapPath path;
  if (!FindPathDown(ItemsOfSequence(heap).first(size), 0, last, IsBefore, path)) return Decline();
  PyObject* first = Shift(PySequence_Fast_ITEMS(heap), path, last);
  Py_SET_SIZE(heap, size);
  return first;
}

}  // namespace

PyRef HeapPushFunction() {
  static PyMethodDef definition = {
      "heappush", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(HeapPush)),
      METH_FASTCALL};
  return PyRef::Steal(PyCFunction_New(&definition, nullptr));
}

PyRef HeapPopFunction() {
  static PyMethodDef definition = {"heappop", HeapPop, METH_O};
  return PyRef::Steal(PyCFunction_New(&definition, nullptr));
}

}  // namespace stillframe::objects
