// Combines the partial results of a reduction that was cut into parts.
#pragma once

#include <cstdint>

#include "runtime/dtype.h"
#include "runtime/kernels/kernel_info.h"

namespace stillframe::runtime {

// Each slot holds one result in its low bytes. They are combined pairwise into the first.
void Combine(Combiner combiner, DType dtype, int64_t* slots, int count);

// Adds up `count` vectors that lie one after another, pairwise and in place. Their numbers are
// float32 or float64, or pairs of those, and `count` is a power of two.
void AddVectors(DType dtype, char* vectors, int count, int64_t length, char* sum);

}  // namespace stillframe::runtime
