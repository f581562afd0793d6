#include "frame_eval/guards/guard.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/attributes.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

bool FitsInt64(PyObject* integer) {
  int overflow = 0;
  PyLong_AsLongLongAndOverflow(integer, &overflow);
  return overflow == 0;
}

}  // namespace

Py_ssize_t CountedLength(PyObject* container) {
  const bool is_sequence =
      PyTuple_CheckExact(container) || PyList_CheckExact(container) ||
      (PyTuple_Check(container) && HasTrait(AsObject(Py_TYPE(container)), Trait::kIsPlainTuple));
  if (!is_sequence && !PyDict_CheckExact(container)) return -1;
  return std::min(is_sequence ? Py_SIZE(container) : PyDict_GET_SIZE(container),
                  tuning::kMostUnrolledItems + 1);
}

bool IsNanObject(PyObject* object) {
  if (PyFloat_CheckExact(object)) return std::isnan(PyFloat_AS_DOUBLE(object));
  if (PyLong_Check(object)) return false;
  const std::optional<DType> dtype = DTypeOfScalarType(Py_TYPE(object));
  if (!dtype.has_value() || !IsFloat(*dtype)) return false;
  int64_t bits = 0;
  std::memcpy(&bits, ScalarData(object), SizeOf(*dtype));
  return IsNan(*dtype, bits);
}

Guard Guard::Of(PyObject* object) {
  if (object == nullptr) return {Kind::kMissing};
  Guard guard = {Kind::kOther, Py_TYPE(object)};
  if (PyBool_Check(object)) {
    guard.kind = Kind::kBool;
  } else if (PyLong_CheckExact(object) && FitsInt64(object)) {
    guard.kind = Kind::kInt;
  } else if (PyFloat_CheckExact(object)) {
    guard.kind = Kind::kFloat;
  } else if (PyComplex_CheckExact(object)) {
    guard.kind = Kind::kComplex;
  } else if (IsOrdinaryClass(guard.type)) {
    guard.kind = Kind::kInstance;
  } else if (const std::optional<DType> dtype = DTypeOfScalarType(guard.type)) {
    guard.kind = Kind::kNumpyScalar;
    guard.array.dtype = *dtype;
  } else if (PyArray_CheckExact(object)) {
    if (std::optional<ArrayClass> of_array = ArrayClass::Of(AsArray(object))) {
      guard.kind = Kind::kArray;
      guard.array = *std::move(of_array);
    }
  }
  return guard;
}

bool Guard::HoldsBeyondType(PyObject* candidate) const {
  using enum Kind;
  switch (kind) {
    case kWeakIdentity:
      return candidate == cpython::Referent(object.get());
    case kEqualString:
      return candidate == object.get() || PyUnicode_Compare(candidate, object.get()) == 0;
    case kInt:
      return FitsInt64(candidate);
    case kArray:
      return array.Includes(AsArray(candidate));
    case kOther:
      if (length >= 0) return CountedLength(candidate) == length;
      return (!PyLong_CheckExact(candidate) && !PyArray_CheckExact(candidate)) ||
             Of(candidate).kind == kOther;
    default:
      return true;
  }
}

int64_t* Guard::Unbox(PyObject* candidate, std::span<const int64_t> header, int64_t* slots) const {
  switch (kind) {
    case Kind::kBool:
      *slots = candidate == Py_True ? 1 : 0;
      return slots + 1;
    case Kind::kInt:
      *slots = PyLong_AsLong(candidate);
      return slots + 1;
    case Kind::kFloat:
      *slots = std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(candidate));
      return slots + 1;
    case Kind::kComplex:
      std::memcpy(slots, &reinterpret_cast<PyComplexObject*>(candidate)->cval, sizeof(Py_complex));
      return slots + 2;
    case Kind::kNumpyScalar:
      *slots = 0;
      std::memcpy(slots, ScalarData(candidate), SizeOf(array.dtype));
      return slots + SlotsOf(array.dtype);
    case Kind::kArray: {
      PyArrayObject* real = AsArray(candidate);
      for (int axis = 0; axis < array.rank; ++axis) {
        if (!ir::Contains(array.unit_axes, axis)) *slots++ = PyArray_DIM(real, axis);
      }
      for (const int64_t word : header) *slots++ = word;
      *slots++ = std::bit_cast<int64_t>(PyArray_DATA(real));
      for (int axis = 0; axis < array.rank; ++axis) *slots++ = PyArray_STRIDE(real, axis);
      return slots;
    }
    case Kind::kRangeIterator:
      return std::ranges::copy(cpython::RangeIteratorState(candidate), slots).out;
    case Kind::kHandle:
      *slots = std::bit_cast<int64_t>(candidate);
      return slots + 1;
    default:
      return slots;
  }
}

}  // namespace stillframe
