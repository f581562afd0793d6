#include "frame_eval/objects/operations/removals.h"

#include <string_view>

#include "frame_eval/guards/lifetimes.h"
#include "frame_eval/objects/operations/packed_sequences.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::objects {
namespace {

class RemovedObjects {
 public:
  void Add(PyObject* object) {
    if (object != nullptr && !IsAtom(object)) found.push_back(object);
  }

  void AddAt(PyObject* sequence, Py_ssize_t index) {
    Add(PyRef::Steal(PySequence_GetItem(sequence, index)).get());
  }

  void AddEntry(PyObject* dict, PyObject* key) {
    PyObject* value = PyDict_GetItemWithError(dict, key);
    if (value != nullptr) Add(key);
    Add(value);
  }

  static void ForEach(PyObject* iterable, absl::FunctionRef<void(PyObject*)> visit) {
    const PyRef iterator = PyRef::Steal(iterable != nullptr ? PyObject_GetIter(iterable) : nullptr);
    while (const PyRef item = PyRef::Steal(iterator ? PyIter_Next(iterator.get()) : nullptr))
      visit(item.get());
  }

  void AddAll(PyObject* container) {
    if (container != nullptr && PyDict_Check(container)) {
      PyObject* key = nullptr;
      PyObject* value = nullptr;
      for (Py_ssize_t position = 0; PyDict_Next(container, &position, &key, &value) != 0;) {
        Add(key);
        Add(value);
      }
    } else {
      ForEach(container, [this](PyObject* item) { Add(item); });
    }
  }

  void AddLastEntry(PyObject* dict) {
    const PyRef keys = PyRef::Steal(PyObject_CallMethodNoArgs(dict, Name<"__reversed__">()));
    if (const PyRef key = PyRef::Steal(keys ? PyIter_Next(keys.get()) : nullptr))
      AddEntry(dict, key.get());
  }

  void AddOverflow(PyObject* deque, Py_ssize_t added) {
    const PyRef limit = PyRef::Steal(PyObject_GetAttr(deque, Name<"maxlen">()));
    if (!limit || limit.get() == Py_None) return;
    const Py_ssize_t size = PyObject_Length(deque);
    for (Py_ssize_t i = 0; i < std::min(size, size + added - PyLong_AsSsize_t(limit.get())); ++i) {
      AddAt(deque, i);
      if (size > 1) AddAt(deque, -1 - i);
    }
  }

  absl::InlinedVector<PyObject*, 2> found;
};

}  // namespace

Removal RemovalOf(PyObject* function, const PyTypeObject* container) {
  if (IsPackedSequence(container)) return Removal::kNothing;
  const std::string name = ToString(FindAttribute(function, "__name__").get());
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) != 0;
  };
  const bool is_dict = container == &PyDict_Type || container == DefaultDictType();
  if (is({"clear", "intersection_update", "iand"})) return Removal::kAll;
  if (name == "pop" && container == &PySet_Type) return Removal::kResult;
  if (is({"pop", "setitem", "delitem"})) return is_dict ? Removal::kEntry : Removal::kAtIndex;
  if (is({"popleft", "heappop"})) return Removal::kFirst;
  if (name == "popitem") return Removal::kLastEntry;
  if (name == "update" && is_dict) return Removal::kReplacedValues;
  if (is({"remove", "discard"})) return Removal::kArgument;
  if (is({"difference_update", "isub", "ixor"})) return Removal::kItemsOfArgument;
  if (container == DequeType() && (name.starts_with("append") || name.starts_with("extend")))
    return name.starts_with("append") ? Removal::kOverflowByOne : Removal::kOverflow;
  if (is({"append", "appendleft", "extend", "extendleft", "insert", "add", "update", "ior",
          "setdefault", "heappush", "heapify", "reverse", "rotate", "sort"}))
    return Removal::kNothing;
  // It is always safe to assume that everything goes.
  return Removal::kAll;
}

absl::InlinedVector<PyObject*, 2> FindRemoved(Removal removal,
                                              std::span<PyObject* const> arguments) {
  PyObject* self = arguments[0];
  PyObject* second = arguments.size() > 1 ? arguments[1] : nullptr;
  RemovedObjects removed;
  switch (removal) {
    case Removal::kAll:
      removed.AddAll(self);
      break;
    case Removal::kAtIndex:
      if (second == nullptr) {
        removed.AddAt(self, -1);
      } else if (const PyRef part = PyRef::Steal(PyObject_GetItem(self, second));
                 PySlice_Check(second)) {
        removed.AddAll(part.get());
      } else {
        removed.Add(part.get());
      }
      break;
    case Removal::kFirst:
      removed.AddAt(self, 0);
      break;
    case Removal::kEntry:
      if (second != nullptr) removed.AddEntry(self, second);
      break;
    case Removal::kLastEntry:
      removed.AddLastEntry(self);
      break;
    case Removal::kReplacedValues:
      RemovedObjects::ForEach(second, [&](PyObject* item) {
        removed.Add(
            PyDict_GetItemWithError(self, PyDict_Check(second) ? item : PyTuple_GET_ITEM(item, 0)));
      });
      break;
    case Removal::kArgument:
      removed.Add(second);
      break;
    case Removal::kItemsOfArgument:
      for (PyObject* other : arguments.subspan(1)) removed.AddAll(other);
      break;
    case Removal::kOverflowByOne:
    case Removal::kOverflow:
      if (second != nullptr)
        removed.AddOverflow(self, removal == Removal::kOverflow ? PyObject_Length(second) : 1);
      break;
    case Removal::kNothing:
    case Removal::kResult:
      break;
  }
  // The call itself is about to raise the same error.
  if (PyErr_Occurred() != nullptr) DropError();
  return std::move(removed.found);
}

}  // namespace stillframe::objects
