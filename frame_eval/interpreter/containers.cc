// Interprets the instructions that build containers, add to them and unpack them.
#include <algorithm>

#include "frame_eval/interpreter/interpreter.h"

namespace stillframe::interpreter {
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

// Returns a list of up to `most` items, or of all of them if `most` is negative.
PyRef TakeItems(PyObject* iterable, Py_ssize_t most) {
  const PyRef iterator = PyRef::Steal(PyObject_GetIter(iterable));
  PyRef items = PyRef::Steal(iterator ? PyList_New(0) : nullptr);
  while (items && PyList_GET_SIZE(items.get()) != most) {
    const PyRef item = PyRef::Steal(PyIter_Next(iterator.get()));
    if (!item || PyList_Append(items.get(), item.get()) < 0) break;
  }
  return PyErr_Occurred() == nullptr ? items : PyRef();
}

// `before` and `after` count the targets on each side of the star. With no star, `after` is -1.
Result Unpack(Interpreter& interpreter, int before, int after) {
  PyObject* source = interpreter.Peek(1);
  if (!IsIterable(source)) return Result::kNeedsCPython;
  const bool is_plain = PyTuple_CheckExact(source) || PyList_CheckExact(source);
  const PyRef items =
      is_plain ? PyRef::Borrow(source) : TakeItems(source, after < 0 ? before + 1 : -1);
  if (!items) return Result::kRaised;
  const Py_ssize_t count = Py_SIZE(items.get());
  if (after < 0 ? count != before : count < before + after) {
    // CPython is to raise the error. The iterable may be used up by now, so it gets an iterator
    // over the items that were taken, and counts them again.
    const bool is_intact = is_plain || PyDict_CheckExact(source);
    if (!is_intact && interpreter.Replace(1, PyObject_GetIter(items.get())) == Result::kRaised) {
      return Result::kRaised;
    }
    return Result::kNeedsCPython;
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
  interpreter.Pop();
  std::move(unpacked.rbegin(), unpacked.rend(), std::back_inserter(interpreter.stack));
  return Result::kDone;
}

// Also true if a key of `second` is not exactly a string, since it could run the user's code.
bool SharesKey(PyObject* first, PyObject* second) {
  Py_ssize_t position = 0;
  PyObject* key = nullptr;
  while (PyDict_Next(second, &position, &key, nullptr) != 0) {
    if (!PyUnicode_CheckExact(key) || PyDict_Contains(first, key) != 0) return true;
  }
  return false;
}

Result AddTo(Interpreter& interpreter, const Instruction& instruction) {
  PyObject* top = interpreter.Peek(1);
  PyObject* container = interpreter.Peek(instruction.argument + 1);
  switch (instruction.opcode) {
    case kAppendToList:
      return interpreter.Discard(1, PyList_Append(container, top));
    case kAddToSet:
      return interpreter.Discard(1, PySet_Add(container, top));
    case kAddToDict:
      return interpreter.Discard(
          2, PyDict_SetItem(interpreter.Peek(instruction.argument + 2), interpreter.Peek(2), top));
    case kExtendList:
    case kUpdateSet: {
      if (!IsIterable(top)) return Result::kNeedsCPython;
      PyObject* method = instruction.opcode == kExtendList ? Name<"extend">() : Name<"update">();
      return interpreter.Discard(
          1, PyRef::Steal(PyObject_CallMethodOneArg(container, method, top)) ? 0 : -1);
    }
    default:
      if (!PyDict_Check(top) || (instruction.opcode == kMergeDict && SharesKey(container, top))) {
        return Result::kNeedsCPython;
      }
      return interpreter.Discard(1, PyDict_Update(container, top));
  }
}

}  // namespace

Result StepContainer(Interpreter& interpreter, const Instruction& instruction) {
  const int count = instruction.argument;
  switch (instruction.opcode) {
    case kBuildTuple:
      return interpreter.Replace(count, NewTuple(interpreter.Top(count)).release());
    case kBuildList:
      return interpreter.Replace(count, NewList(interpreter.Top(count)).release());
    case kBuildSet:

      return interpreter.Replace(count, NewSet(interpreter.Top(count)));
    case kBuildSlice:
      return interpreter.Replace(count,
                                 PySlice_New(interpreter.Peek(count), interpreter.Peek(count - 1),
                                             count == 3 ? interpreter.Peek(1) : nullptr));
    case kBuildString:
      return interpreter.Replace(count, Join(interpreter.Top(count)));
    case kBuildDict: {
      PyObject* const* entries = interpreter.Top(2 * count).data();
      return interpreter.Replace(2 * count, NewDict(entries, entries + 1, count, 2));
    }
    case kBuildDictWithKeys:
      return interpreter.Replace(count + 1, NewDict(PySequence_Fast_ITEMS(interpreter.Peek(1)),
                                                    interpreter.Top(count + 1).data(), count, 1));
    case kUnpack:
      return Unpack(interpreter, count, -1);
    case kUnpackStar:
      return Unpack(interpreter, count & 255, count >> 8);
    case kListToTuple:
      return interpreter.Replace(1, PyList_AsTuple(interpreter.Peek(1)));
    default:
      return AddTo(interpreter, instruction);
  }
}

}  // namespace stillframe::interpreter
