// Decides whether a kernel can run in HVX vectors, and along which of its loops.
//
// HVX is used only for integers, and is slow to load or store strided lanes. So the vectors run
// along the loop for which moving the lanes costs least, which need not be the innermost.
#pragma once

#include <optional>
#include <string>

#include "codegen/targets/hexagon/facts.h"

namespace stillframe::codegen::hexagon {

struct Schedule {
  enum class Form : uint8_t {
    kScalar,
    kAcross,   // Each lane computes one element of the output, including its whole reduction.
    kAlong,    // The lanes share the terms of one element's reduction.
    kProduct,  // A matrix product of bytes, done in tiles. The lanes are columns.
  };

  Form form = Form::kScalar;
  int loop = 0;  // The loop that vectors run along.
  // For `kAlong`: if the reduced loop is short at run time, `kAcross` is used on this loop instead.
  std::optional<int> other_loop;
  // For `kProduct`: the numbers of the two arrays that are multiplied.
  int rows = 0;
  int columns = 0;
  std::string why_scalar;
};

Schedule ChooseSchedule(const ir::Kernel& kernel);

// Says in words how the kernel runs, for `explain`.
std::string Describe(const ir::Kernel& kernel);

}  // namespace stillframe::codegen::hexagon
