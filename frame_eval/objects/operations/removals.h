// Which objects a method of a built-in container is about to remove from it.
#pragma once

#include <span>

#include "absl/container/inlined_vector.h"
#include "frame_eval/support/python.h"

namespace stillframe::objects {

enum class Removal : uint8_t {
  kNothing,
  kAll,
  kAtIndex,  // By the second argument, which may be a slice. Without one, the last.
  kFirst,
  kEntry,  // Of a dict, by the second argument.
  kLastEntry,
  kReplacedValues,  // Those that `dict.update` overwrites.
  kArgument,
  kItemsOfArgument,
  kOverflow,  // What `extend` pushes out of a deque with a `maxlen`.
  kOverflowByOne,
  kResult,  // `set.pop`, which cannot be foreseen.
};

// For a function that changes its first argument, which is of class `container`.
Removal RemovalOf(PyObject* function, const PyTypeObject* container);

// The references are borrowed. It may give more than is removed, and leaves out numbers and
// strings. Sets no error.
absl::InlinedVector<PyObject*, 2> FindRemoved(Removal removal,
                                              std::span<PyObject* const> arguments);

}  // namespace stillframe::objects
