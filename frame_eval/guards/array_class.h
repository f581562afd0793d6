// Describes everything that compiled code assumes about an array.
//
// Arrays of one class share a variant. The class has the dtype, the rank and the memory layout, but
// not the contents or the sizes, except that it knows which axes have length 1.
#pragma once

#include <optional>

#include "codegen/ir/layout.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {

struct ArrayClass {
  DType dtype = DType::kFloat64;
  int rank = 0;
  ir::AxisSet unit_axes = 0;  // The axes of length 1.
  ir::Layout layout;
  // It is also false if elements may overlap, since the order of writes would then be visible.
  bool writeable = false;

  // Returns nothing if the dtype is not supported or an axis is too long.
  static std::optional<ArrayClass> Of(PyArrayObject* array);
  // Whether the array is of exactly this class.
  bool Includes(PyArrayObject* array) const;
  // A looser test. Further axes may happen to have length 1, as in any slice, and the array may be
  // more tightly packed.
  bool Admits(PyArrayObject* array) const;

  bool operator==(const ArrayClass&) const = default;
};

}  // namespace stillframe
