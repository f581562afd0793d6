// Predicts which objects a method of a built-in container is about to remove from it.
//
// An operation must not release the last reference to an object with a finaliser (see
// guards/lifetimes.h), so it has to know these objects before it makes the call.
#pragma once

#include <span>

#include "absl/container/inlined_vector.h"
#include "frame_eval/support/python.h"

namespace stillframe::objects {

// What a method removes. The container is its first argument.
enum class Removal : uint8_t {
  kNothing,
  kAll,
  kAtIndex,  // The second argument is an index or a slice. Without one, the last item goes.
  kFirst,
  kEntry,  // The second argument is a key of the dict.
  kLastEntry,
  kReplacedValues,  // The values that `dict.update` overwrites.
  kArgument,
  kItemsOfArgument,
  kOverflow,       // The items that `extend` pushes out of a deque with a `maxlen`.
  kOverflowByOne,  // The same for `append`.
  kResult,         // The result of `set.pop`, which cannot be predicted.
};

// Classifies a function that changes its first argument, which is of the class `container`.
Removal RemovalOf(PyObject* function, const PyTypeObject* container);

// Returns borrowed references to the objects that the call will remove, and perhaps some more.
// Atoms such as numbers and strings are left out. It sets no Python error.
absl::InlinedVector<PyObject*, 2> FindRemoved(Removal removal,
                                              std::span<PyObject* const> arguments);

}  // namespace stillframe::objects
