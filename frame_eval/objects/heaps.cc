#include "frame_eval/objects/heaps.h"

#include <cmath>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "frame_eval/objects/plain.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::objects {
namespace {

using Path = absl::InlinedVector<Py_ssize_t, 32>;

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
  // A dict may have assignments due.
  const auto permits = [](PyObject* /*dict*/, bool /*changes*/) { return false; };
  const int is_before =
      Meets('c', left, permits, right) ? PyObject_RichCompareBool(left, right, Py_LT) : -1;
  return is_before >= 0 ? std::optional(is_before != 0) : std::nullopt;
}

PyObject* Decline() {
  PyErr_SetNone(PyExc_TypeError);
  return nullptr;
}

// Moves each item on the path one place towards its start, and returns the one that was there.
PyObject* Shift(PyObject* heap, const Path& path, PyObject* last) {
  for (auto place = path.rbegin(); place != path.rend(); ++place) {
    PyObject* displaced = PyList_GET_ITEM(heap, *place);
    PyList_SET_ITEM(heap, *place, std::exchange(last, displaced));
  }
  return last;
}

PyObject* HeapPush(PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t /*count*/) {
  PyObject* heap = arguments[0];
  PyObject* item = arguments[1];
  Path path = {PyList_GET_SIZE(heap)};
  while (path.back() > 0) {
    const Py_ssize_t parent = (path.back() - 1) / 2;
    const std::optional<bool> rises = IsBefore(item, PyList_GET_ITEM(heap, parent));
    if (!rises.has_value()) return Decline();
    if (!*rises) break;
    path.push_back(parent);
  }
  if (PyList_Append(heap, item) < 0) return nullptr;
  Shift(heap, path, item);
  Py_RETURN_NONE;
}

PyObject* HeapPop(PyObject* /*self*/, PyObject* heap) {
  const Py_ssize_t size = PyList_GET_SIZE(heap) - 1;
  if (size < 0) return Decline();
  PyObject* last = PyList_GET_ITEM(heap, size);
  Path path = {0};
  for (Py_ssize_t child = 1; child < size; child = (2 * child) + 1) {
    const std::optional<bool> takes_left =
        child + 1 < size ? IsBefore(PyList_GET_ITEM(heap, child), PyList_GET_ITEM(heap, child + 1))
                         : true;
    if (!takes_left.has_value()) return Decline();
    child += *takes_left ? 0 : 1;
    path.push_back(child);
  }
  for (; path.size() > 1; path.pop_back()) {
    const std::optional<bool> rises = IsBefore(last, PyList_GET_ITEM(heap, path.back()));
    if (!rises.has_value()) return Decline();
    if (!*rises) break;
  }
  PyObject* first = Shift(heap, path, last);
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
