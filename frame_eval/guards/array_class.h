// All that compiled code assumes about an array. Its sizes and contents are not part of that.
#pragma once

#include <optional>

#include "codegen/ir/layout.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {

struct ArrayClass {
  DType dtype = DType::kFloat64;
  int rank = 0;
  ir::AxisSet unit_axes = 0;
  ir::Layout layout;
  // False too if elements may share memory, since the order of writing would then show.
  bool writeable = false;

  // Nothing if the dtype is not supported.
  static std::optional<ArrayClass> Of(PyArrayObject* array);
  bool Includes(PyArrayObject* array) const;
  // Also if further axes happen to have length 1, as they may in any slice.
  bool Admits(PyArrayObject* array) const;

  bool operator==(const ArrayClass&) const = default;
};

}  // namespace stillframe
