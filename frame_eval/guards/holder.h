// A variable on the heap: an attribute, a global, or the contents of a cell.
#pragma once

#include <compare>
#include <cstdint>

#include "frame_eval/guards/attributes.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// Names what holds such variables by way of an input.
struct Holder {
  enum class Kind : uint8_t {
    kAttributes,
    kGlobals,  // Of a function.
    kCell,
    kEntries,  // Of a dict, which may be the namespace of one of the above.
  };

  Kind kind;
  int input;

  auto operator<=>(const Holder&) const = default;
};

// Two holders have the same variables if these are equal. `object` is the holder's input.
const void* StorageOf(Holder::Kind kind, PyObject* object);

// Sets an error if it fails. `before` takes what the variable held.
bool StoreIn(Holder::Kind kind, PyObject* object, Attribute& name, PyObject* value, PyRef& before);

}  // namespace stillframe
