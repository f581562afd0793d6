#include "frame_eval/objects/operations/packed_sequences.h"

#include <array>
#include <string_view>

namespace stillframe::objects {
namespace {

// The `array` module has no header, so `LayoutOf` checks this on a sample.
struct ArrayObject {
  PyVarObject head;
  char* items;
  Py_ssize_t allocated;
  const void* format;
  PyObject* weak_references;
  Py_ssize_t exports;
};

bool IsArrayType(const PyTypeObject* type) {
  return (type->tp_flags & Py_TPFLAGS_IMMUTABLETYPE) != 0 &&
         std::string_view(type->tp_name) == "array.array";
}

bool WarnsAboutBytes() {
  static const bool kWarns = FindAttribute(PySys_GetObject("flags"), "bytes_warning").get() !=
                             PyRef::Steal(PyLong_FromLong(0)).get();
  return kWarns;
}

std::optional<DType> DTypeOfTypecode(char typecode) {
  using enum DType;
  constexpr std::string_view kCodes = "bBhHiIlLqQd";
  constexpr std::array kDTypes = {kInt8,  kUInt8,  kInt16, kUInt16, kInt32,  kUInt32,
                                  kInt64, kUInt64, kInt64, kUInt64, kFloat64};
  const size_t index = kCodes.find(typecode);
  return index != std::string_view::npos ? std::optional(kDTypes[index]) : std::nullopt;
}

}  // namespace

bool IsPackedSequence(const PyTypeObject* type) {
  if (type == &PyBytes_Type || type == &PyByteArray_Type) return !WarnsAboutBytes();
  return type != nullptr && IsArrayType(type);
}

bool IsIteratorOfPackedOrText(const PyTypeObject* type) {
  const std::string_view name = type->tp_name;
  return type == &PyUnicodeIter_Type || type == &PyBytesIter_Type ||
         type == &PyByteArrayIter_Type ||
         ((type->tp_flags & Py_TPFLAGS_IMMUTABLETYPE) != 0 &&
          (name == "str_ascii_iterator" || name == "array.arrayiterator"));
}

char TypecodeOf(PyObject* object) {
  if (object == nullptr || !IsArrayType(Py_TYPE(object))) return 0;
  const std::string typecode = ToString(FindAttribute(object, "typecode").get());
  return typecode.size() == 1 ? typecode[0] : '\0';
}

std::optional<PackedLayout> LayoutOf(PyTypeObject* type, char typecode) {
  if (type == &PyBytes_Type)
    return PackedLayout{DType::kUInt8, /*is_mutable=*/false, offsetof(PyBytesObject, ob_sval)};
  if (type == &PyByteArray_Type) {
    return PackedLayout{DType::kUInt8, /*is_mutable=*/true, offsetof(PyByteArrayObject, ob_start),
                        offsetof(PyByteArrayObject, ob_exports)};
  }
  const std::optional<DType> dtype = DTypeOfTypecode(typecode);
  if (!dtype.has_value() || type->tp_basicsize != sizeof(ArrayObject)) return std::nullopt;
  const PyRef sample = PyRef::Steal(PyObject_CallFunction(AsObject(type), "C[i]", typecode, 0));
  Py_buffer view;
  if (!sample || PyObject_GetBuffer(sample.get(), &view, PyBUF_SIMPLE) < 0) {
    DropError();
    return std::nullopt;
  }
  const ArrayObject fields = *reinterpret_cast<ArrayObject*>(sample.get());
  const bool is_right =
      fields.items == view.buf && fields.exports == 1 && view.len == SizeOf(*dtype);
  PyBuffer_Release(&view);
  if (!is_right) return std::nullopt;
  return PackedLayout{*dtype,
                      /*is_mutable=*/true,
                      offsetof(ArrayObject, items),
                      offsetof(ArrayObject, exports),
                      fields.format,
                      offsetof(ArrayObject, format)};
}

}  // namespace stillframe::objects
