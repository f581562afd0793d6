// Collects, in C order, the elements that a boolean mask selects, or their coordinates.
//
// This implements `a[mask]` and `np.nonzero`. It cannot be an ordinary kernel, because the place of
// each output depends on all the mask's earlier elements.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"

namespace stillframe::runtime {

// The arguments are the output and its length, the rank and the extents, the mask and its strides,
// the item size, and the source and its strides. With an item size of 0 there is no source, and
// each output is a row of coordinates. Returns the work done.
int64_t Compress(CallContext* context, const int64_t* arguments, int64_t site);

}  // namespace stillframe::runtime
