// Describes the built-in sequences that hold bare numbers: `bytes`, `bytearray` and `array.array`.
#pragma once

#include <optional>

#include "frame_eval/support/python.h"
#include "runtime/dtype.h"

namespace stillframe::objects {

// Under `python -b` this is false for the first two, since comparing or printing them may warn.
bool IsPackedSequence(const PyTypeObject* type);

// Whether it is the class of an iterator over one of those or over a string. Such an iterator has
// the fields that one over a list has.
bool IsIteratorOfPackedOrText(const PyTypeObject* type);

// The `typecode` of an `array.array`, or 0 for any other object and for null.
char TypecodeOf(PyObject* object);

// Where a fast path finds the items. The numbers are offsets in the object.
struct PackedLayout {
  DType dtype;
  bool is_mutable;
  int64_t items;        // If it is mutable, what lies there is a pointer to them.
  int64_t exports = 0;  // The count of the buffers that it has handed out.
  // An array with this dtype has this pointer at that offset.
  const void* format = nullptr;
  int64_t format_at = 0;
};

// Returns nothing for a typecode that fast paths do not handle.
std::optional<PackedLayout> LayoutOf(PyTypeObject* type, char typecode);

}  // namespace stillframe::objects
