// Names the objects that hold variables on the heap: attributes, globals and the contents of cells.
//
// A region reads such variables on entry and assigns them on exit. It therefore needs to know when
// two holders share their storage, and how to store a value without running the user's code.
#pragma once

#include <compare>
#include <cstdint>

#include "frame_eval/guards/attributes.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// Identifies a holder by the input through which it is reached.
struct Holder {
  enum class Kind : uint8_t {
    kAttributes,
    kGlobals,  // The input is a function.
    kCell,
    kEntries,  // The input is a dict, which may also be the namespace of another holder.
  };

  Kind kind;
  int input;

  auto operator<=>(const Holder&) const = default;
};

// Two holders have the same variables if their results are equal. `object` is the holder's input.
const void* StorageOf(Holder::Kind kind, PyObject* object);

// Assigns a variable, and moves its old value to `before`. It sets a Python error if it fails.
bool StoreIn(Holder::Kind kind, PyObject* object, Attribute& name, PyObject* value, PyRef& before);

}  // namespace stillframe
