#include "frame_eval/guards/array_class.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "codegen/ir/graph.h"

namespace stillframe {
namespace {

ir::AxisSet UnitAxes(PyArrayObject* array) {
  ir::AxisSet axes = 0;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) == 1) axes |= ir::AxisBit(axis);
  }
  return axes;
}

bool HasElements(PyArrayObject* array) {
  const npy_intp* shape = PyArray_DIMS(array);
  return std::count(shape, shape + PyArray_NDIM(array), 0) == 0;
}

// An empty array fits any packing, but its strides may still decide the order of arrays that are
// computed from it.
bool AllowsOrder(PyArrayObject* empty, const ir::Axes& order) {
  return std::ranges::is_sorted(
      ir::Without(order, UnitAxes(empty)), std::greater(),
      [empty](int axis) { return std::abs(PyArray_STRIDE(empty, axis)); });
}

}  // namespace

std::optional<ArrayClass> ArrayClass::Of(PyArrayObject* array) {
  const std::optional<DType> dtype = DTypeOf(PyArray_DESCR(array));
  if (!dtype.has_value()) return std::nullopt;
  ArrayClass result = {
      *dtype, PyArray_NDIM(array), UnitAxes(array), {}, (PyArray_ISWRITEABLE(array) != 0)};
  ir::Axes& order = result.layout.order;
  const bool has_elements = HasElements(array);
  for (const int axis : ir::Without(ir::COrder(result.rank), result.unit_axes)) {
    if (PyArray_DIM(array, axis) > ir::kExtentRange.high) return std::nullopt;
    if (has_elements && PyArray_STRIDE(array, axis) == 0) {
      result.writeable = false;
    } else {
      order.push_back(axis);
    }
  }
  if (order.empty()) return result;

  const auto distance = [array](int axis) { return std::abs(PyArray_STRIDE(array, axis)); };
  std::ranges::sort(order, [&](int left, int right) {
    return std::pair(-distance(left), left) < std::pair(-distance(right), right);
  });
  if (!has_elements) return result;
  bool contiguous = true;
  // The distance from the first element of the inner axes to the end of their last.
  int64_t bytes = SizeOf(*dtype);
  for (const int axis : std::views::reverse(order)) {
    contiguous = contiguous && PyArray_STRIDE(array, axis) == bytes;
    if (distance(axis) < bytes) result.writeable = false;
    bytes += distance(axis) * (PyArray_DIM(array, axis) - 1);
  }
  if (!contiguous) {
    const bool unit_inner = PyArray_STRIDE(array, order.back()) == SizeOf(*dtype);
    result.layout.packing = unit_inner ? ir::Packing::kUnitInner : ir::Packing::kStrided;
  }
  return result;
}

bool ArrayClass::Admits(PyArrayObject* array) const {
  const std::optional<ArrayClass> own = Of(array);
  if (!own.has_value() || own->dtype != dtype || own->rank != rank || own->writeable != writeable ||
      (unit_axes & ~own->unit_axes) != 0)
    return false;
  if (!HasElements(array)) return AllowsOrder(array, layout.order);
  return own->layout.order == ir::Without(layout.order, own->unit_axes) &&
         own->layout.packing <= layout.packing;
}

bool ArrayClass::Includes(PyArrayObject* array) const {
  if (PyArray_NDIM(array) != rank) return false;
  // Calls on tiny arrays are so frequent that contiguous vectors have a quick test of their own.
  if (rank == 1 && PyArray_DIM(array, 0) > 1 && PyArray_IS_C_CONTIGUOUS(array) &&
      PyArray_DESCR(array) == DescrOf(dtype)) {
    return layout.packing == ir::Packing::kContiguous && layout.order.size() == 1 &&
           (PyArray_ISWRITEABLE(array) != 0) == writeable;
  }
  if (UnitAxes(array) != unit_axes) return false;
  if (PyArray_DESCR(array) != DescrOf(dtype) && DTypeOf(PyArray_DESCR(array)) != dtype)
    return false;
  const bool is_c_class = layout.packing == ir::Packing::kContiguous &&
                          std::ssize(layout.order) + std::popcount(unit_axes) == rank &&
                          std::ranges::is_sorted(layout.order);
  const bool has_flag = (PyArray_ISWRITEABLE(array) != 0) == writeable;
  if (!HasElements(array)) return has_flag && AllowsOrder(array, layout.order);
  if (is_c_class && PyArray_IS_C_CONTIGUOUS(array)) return has_flag;
  return Of(array) == *this;
}

}  // namespace stillframe
