#include "frame_eval/objects/heap/unboxed_objects.h"

#include <cmath>
#include <cstring>

#include "frame_eval/deopt/deopt_value.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::heap {

PyTypeObject* TypeOf(Tag tag) {
  if (tag >= Tag::kNumpy) return DescrOf(DTypeOf(tag))->typeobj;
  return tag == Tag::kBool ? &PyBool_Type : tag == Tag::kInt ? &PyLong_Type : &PyFloat_Type;
}

bool TryToUnbox(Tag tag, int64_t bits, TaggedValue& tagged_value) {
  const DType dtype = DTypeOf(tag);
  if (IsComplex(dtype)) return false;
  if (SizeOf(dtype) < 8)
    bits &= (int64_t{1} << (dtype == DType::kBool ? 1 : 8 * SizeOf(dtype))) - 1;
  const bool is_nan = IsNan(dtype, bits);
  if (!is_nan) tagged_value = {bits, tag};
  return !is_nan;
}

PyObject* MakeNumber(TaggedValue number) {
  int64_t bits = number.bits;
  if (number.tag == Tag::kFloat) return PyFloat_FromDouble(std::bit_cast<double>(bits));
  if (number.tag == Tag::kInt) return PyLong_FromLongLong(bits);
  if (number.tag == Tag::kBool) return PyBool_FromLong(bits);
  return PyArray_Scalar(&bits, DescrOf(DTypeOf(number.tag)), nullptr);
}

TaggedValue PlainObject(PyObject* handle) {
  TaggedValue tagged_value = TaggedValue::Of(handle);
  if (const UnboxedObject* unboxed = tagged_value.unboxed()) {
    if (unboxed->kind == Kind::kEscaped) return TaggedValue::Of(unboxed->real);
    if (unboxed->kind >= Kind::kTuple) return tagged_value;
    return {unboxed->size, static_cast<Tag>(static_cast<int32_t>(unboxed->kind) -
                                            static_cast<int32_t>(Kind::kBox))};
  }
  int64_t bits = 0;
  if (PyFloat_CheckExact(handle)) {
    TryToUnbox(Tag::kFloat, std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(handle)), tagged_value);
  } else if (PyLong_CheckExact(handle)) {
    int overflow = 0;
    bits = PyLong_AsLongLongAndOverflow(handle, &overflow);
    if (overflow == 0) return TaggedValue::Int(bits);
  } else if (PyBool_Check(handle)) {
    return TaggedValue::Bool(handle == Py_True);
  } else if (handle != Py_None && !PyUnicode_Check(handle) && !PyTuple_Check(handle)) {
    const std::optional<DType> dtype = DTypeOfScalarType(Py_TYPE(handle));
    if (!dtype.has_value() || IsComplex(*dtype)) return tagged_value;
    std::memcpy(&bits, ScalarData(handle), SizeOf(*dtype));
    TryToUnbox(TagOfNumpy(*dtype), bits, tagged_value);
  }
  return tagged_value;
}

}  // namespace stillframe::heap
