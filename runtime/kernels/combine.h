// Combines the partial results of a reduction that was cut into parts, for threads or for tiling.
// The order of combining is fixed, so the result does not depend on which part finishes first.
#pragma once

#include <cstdint>

#include "runtime/dtype.h"
#include "runtime/kernels/kernel_info.h"

namespace stillframe::runtime {

// Each slot holds one result in its low bytes. They are combined pairwise into the first.
void Combine(Combiner combiner, DType dtype, int64_t* slots, int count);

// Adds up `count` consecutive vectors pairwise, overwriting them, and copies the total to `sum`.
// The elements are float32, float64 or complex, and `count` is a power of two.
void AddVectors(DType dtype, char* vectors, int count, int64_t length, char* sum);

}  // namespace stillframe::runtime
