// Defines the guard, which checks what compiled code assumes about one object.
//
// A guard also unboxes an object that passes it into the 64-bit slots that compiled code takes.
// Guards check both the inputs of a region and the results of operations on objects.
#pragma once

#include <cstdint>

#include "frame_eval/guards/array_class.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/support/python.h"

namespace stillframe {

// The length of a tuple, a list or a dict, or -1 for anything else. All lengths that are too great
// to unroll count as the same.
Py_ssize_t CountedLength(PyObject* container);

constexpr int64_t BitsOfInfinity(DType dtype) {
  return dtype == DType::kFloat64   ? 0x7ff0000000000000
         : dtype == DType::kFloat32 ? 0x7f800000
                                    : 0x7c00;
}

// The bits of a float without its sign. Any bits of `slot` above the float are ignored.
constexpr int64_t MagnitudeOfFloat(DType dtype, int64_t slot) {
  return slot & (INT64_MAX >> (64 - (8 * SizeOf(dtype))));
}

constexpr bool IsNan(DType dtype, int64_t slot) {
  return IsFloat(dtype) && MagnitudeOfFloat(dtype, slot) > BitsOfInfinity(dtype);
}

// Whether the object is a float of Python or NumPy that is a NaN.
bool IsNanObject(PyObject* object);

struct Guard {
  enum class Kind : uint8_t {
    kAnything,
    kMissing,
    kIdentity,
    kWeakIdentity,  // For code objects, which would otherwise keep each other alive.
    kEqualString,
    // An instance of any class for which `IsOrdinaryClass` holds. What matters about the class has
    // guards of its own, so classes that a function defines anew on each call share a variant.
    kInstance,
    // An object of `type` that fits no other kind. It must also have `length`, unless that is -1.
    kOther,

    // The kinds from here on are unboxed into slots.
    kBool,
    kInt,
    kFloat,
    kComplex,
    kNumpyScalar,
    kArray,
    kRangeIterator,
    kHandle,  // Any object, by its address.
  };

  bool is_unboxed() const { return kind >= Kind::kBool; }
  bool is_python_number() const { return is_unboxed() && kind <= Kind::kComplex; }
  bool is_scalar() const { return is_python_number() || kind == Kind::kNumpyScalar; }
  bool is_numeric() const { return is_scalar() || kind == Kind::kArray; }

  Kind kind = Kind::kAnything;
  // The type is not owned, since a class would keep its methods' code alive. That is safe because
  // nothing is assumed about a class that can be freed.
  PyTypeObject* type = nullptr;
  PyRef object = {};
  ArrayClass array = {};  // For a NumPy scalar, only the dtype is set.
  Py_ssize_t length = -1;

  // The guard that describes the object. Its kind is `kMissing`, or from `kInstance` to `kArray`.
  static Guard Of(PyObject* object);

  bool Holds(PyObject* candidate) const {
    if (candidate == nullptr) return kind == Kind::kMissing || kind == Kind::kAnything;
    if (kind == Kind::kInstance) return IsOrdinaryClass(Py_TYPE(candidate));
    if (Py_TYPE(candidate) != type) return kind == Kind::kAnything || kind == Kind::kHandle;
    if (kind == Kind::kIdentity) return candidate == object.get();
    return kind == Kind::kFloat || HoldsBeyondType(candidate);
  }
  bool HoldsBeyondType(PyObject* candidate) const;

  // Writes the slots of an object that passes the guard, and returns their end. For an array, they
  // are the lengths of all but its unit axes, the words of `header`, its data and its strides.
  int64_t* Unbox(PyObject* candidate, std::span<const int64_t> header, int64_t* slots) const;
  int MostSlots() const { return 4 + (2 * array.rank); }
};

}  // namespace stillframe
