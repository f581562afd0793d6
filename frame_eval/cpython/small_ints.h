// Reads and changes ints, mostly those of one digit, without a call of CPython.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// The object must be an int. Returns nothing if it has more than one digit.
inline std::optional<int64_t> ValueOfOneDigit(PyObject* integer) {
  auto* fields = reinterpret_cast<PyLongObject*>(integer);
#if PY_MINOR_VERSION == 11
  if (std::abs(Py_SIZE(integer)) > 1) return std::nullopt;
  return Py_SIZE(integer) * int64_t{fields->ob_digit[0]};
#else
  if (PyUnstable_Long_IsCompact(fields) == 0) return std::nullopt;
  return PyUnstable_Long_CompactValue(fields);
#endif
}

// The memory that the digits of an int take.
inline int64_t BytesOfDigits(PyObject* integer) {
#if PY_MINOR_VERSION == 11
  return std::abs(Py_SIZE(integer)) * int64_t{sizeof(digit)};
#else
  const uintptr_t tag = reinterpret_cast<PyLongObject*>(integer)->long_value.lv_tag;
  return static_cast<int64_t>((tag >> _PyLong_NON_SIZE_BITS) * sizeof(digit));
#endif
}

// Gives a new value to an int that nothing else refers to. It does not for a value that has more
// than one digit, or that CPython may keep a single object for.
inline bool TryToOverwriteInt(PyObject* integer, int64_t value) {
  constexpr int64_t kLargestShared = 1024;
  if (value <= kLargestShared || value > int64_t{PyLong_MASK}) return false;
  auto* fields = reinterpret_cast<PyLongObject*>(integer);
#if PY_MINOR_VERSION == 11
  Py_SET_SIZE(integer, 1);
  fields->ob_digit[0] = static_cast<digit>(value);
#else
  fields->long_value.lv_tag = 1 << _PyLong_NON_SIZE_BITS;
  fields->long_value.ob_digit[0] = static_cast<digit>(value);
#endif
  return true;
}

}  // namespace stillframe::cpython
