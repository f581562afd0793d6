// Builds an array directly from an unboxed list.
//
// A loop often collects numbers in a list and then passes it to NumPy. Converting it here saves
// boxing each number only for NumPy to unbox it again.
#include <cstring>

#include "frame_eval/objects/operations/unboxed_calls.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

using heap::Tag;
using heap::TaggedValue;

std::optional<std::span<const TaggedValue>> RowOf(TaggedValue tagged_value) {
  if (tagged_value.kind() == heap::Kind::kTuple) return FieldsOf(tagged_value.unboxed());
  if (tagged_value.kind() == heap::Kind::kList)
    return heap::As<heap::Sequence>(tagged_value.unboxed()).tagged_values();
  return std::nullopt;
}

// Returns null unless the value is a real array whose elements can be copied as one block.
PyArrayObject* BlockOf(TaggedValue tagged_value) {
  if (!tagged_value.IsReal(&PyArray_Type)) return nullptr;
  PyArrayObject* array = AsArray(tagged_value.handle());
  return PyArray_NDIM(array) > 0 && PyArray_IS_C_CONTIGUOUS(array) ? array : nullptr;
}

// Calls `visit` with the dtype and the bytes of each number or block, in order. Returns false if
// the value does not have the shape, or holds anything else.
template <typename Visit>
bool AllParts(TaggedValue tagged_value, std::span<const npy_intp> shape, Visit visit) {
  if (const PyArrayObject* block = BlockOf(tagged_value)) {
    const std::optional<DType> dtype = DTypeOf(PyArray_DESCR(block));
    if (!dtype.has_value() ||
        !std::ranges::equal(shape, std::span(PyArray_DIMS(block), PyArray_NDIM(block))))
      return false;
    visit(*dtype, PyArray_DATA(block), PyArray_NBYTES(const_cast<PyArrayObject*>(block)));
    return true;
  }
  const std::optional<std::span<const TaggedValue>> row = RowOf(tagged_value);
  if (!row.has_value() || std::ssize(*row) != shape[0]) return false;
  for (const TaggedValue& item : *row) {
    if (shape.size() > 1) {
      if (!AllParts(item, shape.subspan(1), visit)) return false;
    } else if (item.tag == Tag::kFloat) {
      visit(DType::kFloat64, &item, sizeof(double));
    } else if (const TaggedValue number = heap::Plain(item); number.tag != Tag::kObject) {
      visit(heap::DTypeOf(number.tag), &number, SizeOf(heap::DTypeOf(number.tag)));
    } else if (number.IsReal(&PyFloat_Type) || number.IsReal(&PyDoubleArrType_Type)) {
      visit(DType::kFloat64, ScalarData(number.handle()), sizeof(double));
    } else {
      return false;
    }
  }
  return true;
}

struct Outline {
  absl::InlinedVector<npy_intp, tuning::kDeepestUnboxedRows> shape;
  DType dtype;
};

// Returns nothing unless the list is rectangular, and its numbers either have one dtype or are a
// mixture of `int64` and `float64`.
std::optional<Outline> OutlineOf(TaggedValue list) {
  Outline outline = {};
  TaggedValue first = list;
  while (const std::optional<std::span<const TaggedValue>> row = RowOf(first)) {
    if (row->empty() || outline.shape.size() == tuning::kDeepestUnboxedRows) return std::nullopt;
    outline.shape.push_back(std::ssize(*row));
    first = row->front();
  }
  if (outline.shape.empty()) return std::nullopt;
  if (const PyArrayObject* block = BlockOf(first))
    outline.shape.insert(outline.shape.end(), PyArray_DIMS(block),
                         PyArray_DIMS(block) + PyArray_NDIM(block));
  uint32_t dtypes = 0;
  const auto bit = [](DType dtype) { return uint32_t{1} << static_cast<int>(dtype); };
  const bool is_regular = AllParts(list, outline.shape,
                                   [&](DType dtype, const void*, size_t) { dtypes |= bit(dtype); });
  if (dtypes == (bit(DType::kInt64) | bit(DType::kFloat64))) dtypes = bit(DType::kFloat64);
  outline.dtype = static_cast<DType>(std::countr_zero(dtypes));
  return is_regular && std::has_single_bit(dtypes) ? std::optional(outline) : std::nullopt;
}

}  // namespace

bool IsArrayLike(TaggedValue list) { return OutlineOf(list).has_value(); }

PyRef ArrayOf(TaggedValue list) {
  const std::optional<Outline> outline = OutlineOf(list);
  if (!outline.has_value()) return {};
  const auto& [shape, wanted] = *outline;
  PyRef array = PyRef::Steal(
      PyArray_SimpleNew(static_cast<int>(shape.size()), shape.data(), DescrOf(wanted)->type_num));
  if (!array) {
    DropError();
    return {};
  }
  char* next = PyArray_BYTES(AsArray(array.get()));
  AllParts(
      list, shape,
      [&next, is_double = wanted == DType::kFloat64](DType dtype, const void* part, size_t bytes) {
        std::memcpy(next, part, bytes);
        for (size_t at = 0; is_double && dtype == DType::kInt64 && at < bytes;
             at += sizeof(double)) {
          int64_t integer = 0;
          std::memcpy(&integer, next + at, sizeof(integer));
          *reinterpret_cast<double*>(next + at) = static_cast<double>(integer);
        }
        next += bytes;
      });
  return array;
}

}  // namespace stillframe::objects
