// Implements the part of `ObjectRuntime` that takes strings apart and appends to them.
#include <bit>

#include "frame_eval/objects/operations/object_runtime.h"
#include "runtime/tuning.h"

namespace stillframe::objects {

int64_t ObjectRuntime::GetSubstring(const Operation& operation, PyObject* text, int64_t* slots) {
  const Py_ssize_t length = PyUnicode_GET_LENGTH(text);
  Py_ssize_t start = slots[operation.places[1].index];
  Py_ssize_t stop = 0;
  if (operation.operands.values.size() == 2) {
    if (start < -length || start >= length) return kFailed;
    start += start < 0 ? length : 0;
    stop = start + 1;
  } else {
    stop = slots[operation.places[2].index];
    PySlice_AdjustIndices(length, &start, &stop, 1);
  }
  PyRef part = PyRef::Steal(PyUnicode_Substring(text, start, std::max(start, stop)));
  if (!part) return Fail();
  if (Py_REFCNT(part.get()) == 1) kept_bytes_ += BytesOf(part.get());
  slots[0] = std::bit_cast<int64_t>(kept_.emplace_back(std::move(part)).get());
  return 0;
}

// A string that the run has not made itself is copied, although CPython might grow it. Doing that
// each time would take quadratic time, so beyond an allowance the interpreter gets the statement.
int64_t ObjectRuntime::AppendString(const Operation& operation, int64_t* slots) {
  std::array<PyRef, 2> made;
  PyObject* text = Operand(operation, 0, slots, made[0]);
  PyObject* more = text != nullptr ? Operand(operation, 1, slots, made[1]) : nullptr;
  if (more == nullptr) return Fail();
  bool is_shared = text == more;
  for (int i = 2; i < std::ssize(operation.operands.values); ++i) {
    const DeoptValue& other = operation.operands.deopt_values[operation.operands.values[i]];
    is_shared |= other.form == Form::kObject && slots[other.index] == std::bit_cast<int64_t>(text);
  }
  operation.allowance += tuning::kAllowancePerAppend + PyUnicode_GET_LENGTH(more);
  if (operation.may_grow && !is_shared && growing_strings_.CanGrow(text, more)) {
    slots[0] = std::bit_cast<int64_t>(growing_strings_.Grow(text, more));
    return slots[0] != 0 ? 0 : Fail();
  }
  if (!is_shared) {
    if (operation.allowance < PyUnicode_GET_LENGTH(text)) return kFailed;
    operation.allowance -= PyUnicode_GET_LENGTH(text);
  }
  PyRef joined = PyRef::Steal(PyUnicode_Concat(text, more));
  if (!joined) return Fail();
  slots[0] = std::bit_cast<int64_t>(joined.get());
  if (Py_REFCNT(joined.get()) > 1) return Deliver(operation, joined.get(), slots);
  CountKeptBytes(joined.get());
  growing_strings_.Add(std::move(joined), kept_);
  return 0;
}

}  // namespace stillframe::objects
