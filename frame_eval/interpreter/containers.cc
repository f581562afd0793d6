// Building and unpacking containers.
#include <algorithm>

#include "frame_eval/interpreter/interpreter.h"

namespace stillframe::step {
namespace {

using cpython::Instruction;
using enum cpython::Opcode;

PyObject* NewSet(std::span<PyObject* const> items) {
  PyRef set = PyRef::Steal(PySet_New(nullptr));
  for (PyObject* item : items) {
    if (!set || PySet_Add(set.get(), item) < 0) return nullptr;
  }
  return set.release();
}

PyObject* NewDict(PyObject* const* keys, PyObject* const* values, int count, ptrdiff_t stride) {
  PyRef dict = PyRef::Steal(PyDict_New());
  for (ptrdiff_t i = 0; dict && i < count; ++i) {
    if (PyDict_SetItem(dict.get(), keys[i * stride], values[i * stride]) < 0) return nullptr;
  }
  return dict.release();
}

PyObject* Join(std::span<PyObject* const> strings) {
  const PyRef parts = NewTuple(strings);
  return parts ? PyUnicode_Join(Name<"">(), parts.get()) : nullptr;
}

// Takes all items if `most` is negative.
PyRef TakeItems(PyObject* iterable, Py_ssize_t most) {
  const PyRef iterator = PyRef::Steal(PyObject_GetIter(iterable));
  PyRef items = PyRef::Steal(iterator ? PyList_New(0) : nullptr);
  while (items && PyList_GET_SIZE(items.get()) != most) {
    const PyRef item = PyRef::Steal(PyIter_Next(iterator.get()));
    if (!item || PyList_Append(items.get(), item.get()) < 0) break;
  }
  return PyErr_Occurred() == nullptr ? items : PyRef();
}

// `after` is negative if there is no star.
Result Unpack(Stepper& stepper, int before, int after) {
  PyObject* source = stepper.Peek(1);
  if (!IsIterable(source)) return Result::kNeedsInterpreter;
  const bool is_plain = PyTuple_CheckExact(source) || PyList_CheckExact(source);
  const PyRef items =
      is_plain ? PyRef::Borrow(source) : TakeItems(source, after < 0 ? before + 1 : -1);
  if (!items) return Result::kRaised;
  const Py_ssize_t count = Py_SIZE(items.get());
  if (after < 0 ? count != before : count < before + after) {
    // The iterable may be used up, so CPython gets what was in it, to count again.
    const bool is_intact = is_plain || PyDict_CheckExact(source);
    if (!is_intact && stepper.Replace(1, PyObject_GetIter(items.get())) == Result::kRaised) {
      return Result::kRaised;
    }
    return Result::kNeedsInterpreter;
  }
  const std::span<PyObject* const> all(PySequence_Fast_ITEMS(items.get()), count);
  Stack unpacked;
  for (PyObject* item : all.first(before)) unpacked.push_back(PyRef::Borrow(item));
  if (after >= 0) {
    if (!unpacked.emplace_back(NewList(all.subspan(before, count - before - after)))) {
      return Result::kRaised;
    }
    for (PyObject* item : all.last(after)) unpacked.push_back(PyRef::Borrow(item));
  }
  stepper.Pop();
  std::move(unpacked.rbegin(), unpacked.rend(), std::back_inserter(stepper.stack));
  return Result::kDone;
}

bool SharesKey(PyObject* first, PyObject* second) {
  Py_ssize_t position = 0;
  PyObject* key = nullptr;
  while (PyDict_Next(second, &position, &key, nullptr) != 0) {
    if (!PyUnicode_CheckExact(key) || PyDict_Contains(first, key) != 0) return true;
  }
  return false;
}

Result AddTo(Stepper& stepper, const Instruction& instruction) {
  PyObject* top = stepper.Peek(1);
  PyObject* container = stepper.Peek(instruction.argument + 1);
  switch (instruction.opcode) {
    case kAppendToList:
      return stepper.Discard(1, PyList_Append(container, top));
    case kAddToSet:
      return stepper.Discard(1, PySet_Add(container, top));
    case kAddToDict:
      return stepper.Discard(
          2, PyDict_SetItem(stepper.Peek(instruction.argument + 2), stepper.Peek(2), top));
    case kExtendList:
    case kUpdateSet: {
      if (!IsIterable(top)) return Result::kNeedsInterpreter;
      PyObject* method = instruction.opcode == kExtendList ? Name<"extend">() : Name<"update">();
      return stepper.Discard(
          1, PyRef::Steal(PyObject_CallMethodOneArg(container, method, top)) ? 0 : -1);
    }
    default:
      if (!PyDict_Check(top) || (instruction.opcode == kMergeDict && SharesKey(container, top))) {
        return Result::kNeedsInterpreter;
      }
      return stepper.Discard(1, PyDict_Update(container, top));
  }
}

}  // namespace

Result StepContainer(Stepper& stepper, const Instruction& instruction) {
  const int count = instruction.argument;
  switch (instruction.opcode) {
    case kBuildTuple:
      return stepper.Replace(count, NewTuple(stepper.Top(count)).release());
    case kBuildList:
      return stepper.Replace(count, NewList(stepper.Top(count)).release());
    case kBuildSet:

      return stepper.Replace(count, NewSet(stepper.Top(count)));
    case kBuildSlice:
      return stepper.Replace(count, PySlice_New(stepper.Peek(count), stepper.Peek(count - 1),
                                                count == 3 ? stepper.Peek(1) : nullptr));
    case kBuildString:
      return stepper.Replace(count, Join(stepper.Top(count)));
    case kBuildDict: {
      PyObject* const* entries = stepper.Top(2 * count).data();
      return stepper.Replace(2 * count, NewDict(entries, entries + 1, count, 2));
    }
    case kBuildDictWithKeys:
      return stepper.Replace(count + 1, NewDict(PySequence_Fast_ITEMS(stepper.Peek(1)),
                                                stepper.Top(count + 1).data(), count, 1));
    case kUnpack:
      return Unpack(stepper, count, -1);
    case kUnpackStar:
      return Unpack(stepper, count & 255, count >> 8);
    case kListToTuple:
      return stepper.Replace(1, PyList_AsTuple(stepper.Peek(1)));
    default:
      return AddTo(stepper, instruction);
  }
}

}  // namespace stillframe::step
