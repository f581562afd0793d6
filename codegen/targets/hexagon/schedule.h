// How a kernel's loops are laid on the vector unit, if they can be.
#pragma once

#include <optional>
#include <string>

#include "codegen/targets/hexagon/facts.h"

namespace stillframe::codegen::hexagon {

struct Schedule {
  enum class Form : uint8_t {
    kScalar,
    kAcross,   // Each lane makes an element of the output, with its whole reduction.
    kAlong,    // The lanes share the terms of one element.
    kProduct,  // Of bytes, in tiles. The lanes are columns.
  };

  Form form = Form::kScalar;
  int loop = 0;
  // With `kAlong`: the loop to go across instead, where the reduced one turns out short.
  std::optional<int> other_loop;
  int rows = 0;  // With `kProduct`: the two arrays.
  int columns = 0;
  std::string why_scalar;
};

Schedule ChooseSchedule(const ir::Kernel& kernel);

// For `explain`.
std::string Describe(const ir::Kernel& kernel);

}  // namespace stillframe::codegen::hexagon
