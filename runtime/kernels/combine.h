// Combines the partial results of a reduction that was cut into parts.
#pragma once

#include <cstdint>

#include "runtime/dtype.h"
#include "runtime/kernels/launch.h"

namespace stillframe::runtime {

// Each slot holds one result in its low bytes. They are combined pairwise into the first.
void Combine(Combiner combiner, DType dtype, int64_t* slots, int count);

}  // namespace stillframe::runtime
