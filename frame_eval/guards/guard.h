// What compiled code assumes about one object, and the slots that it gets of it.
#pragma once

#include <cstdint>

#include "frame_eval/guards/array_class.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// The length of a tuple, a list or a dict, as a guard sees it; -1 for anything else.
Py_ssize_t CountedLength(PyObject* container);

struct Guard {
  enum class Kind : uint8_t {
    kAnything,
    kMissing,
    kIdentity,
    kWeakIdentity,  // For code objects, which would otherwise keep each other alive.
    kEqualString,
    // Of any class that `IsOrdinaryClass`. What matters about the class has guards of its own, so
    // classes that a function defines anew on each call share their code.
    kInstance,
    // None of the others, and of `type`; and of `length`, if that is not negative.
    kOther,

    // These have slots.
    kBool,
    kInt,
    kFloat,
    kComplex,
    kNumpyScalar,
    kArray,
    kRangeIterator,
    kHandle,  // Any object, by its address.
  };

  Kind kind = Kind::kAnything;
  // Not owned, since a class would keep its methods' code alive. Nothing is assumed about a class
  // that can die.
  PyTypeObject* type = nullptr;
  PyRef object = {};
  ArrayClass array = {};  // Only its dtype, for a NumPy scalar.
  Py_ssize_t length = -1;

  // `kMissing`, or one from `kInstance` to `kArray`.
  static Guard Of(PyObject* object);

  bool Holds(PyObject* candidate) const {
    if (candidate == nullptr) return kind == Kind::kMissing || kind == Kind::kAnything;
    if (kind == Kind::kInstance) return IsOrdinaryClass(Py_TYPE(candidate));
    if (Py_TYPE(candidate) != type) return kind == Kind::kAnything || kind == Kind::kHandle;
    if (kind == Kind::kIdentity) return candidate == object.get();
    return kind == Kind::kFloat || HoldsBeyondType(candidate);
  }
  bool HoldsBeyondType(PyObject* candidate) const;

  // Writes the slots of an object for which it holds, and returns their end. An array has its sizes
  // but those that its class has as 1, then the words of `header`, then its data and strides.
  int64_t* Unbox(PyObject* candidate, std::span<const int64_t> header, int64_t* slots) const;
  int MostSlots() const { return 4 + (2 * array.rank); }
};

}  // namespace stillframe
