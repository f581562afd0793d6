// Batches of matrix products.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"
#include "runtime/kernels/dot.h"

namespace stillframe::runtime {

// The arguments are the dtype, the number of batch axes, their extents, m, n and p; then for the
// left, the right and the result a pointer, the batch strides and two more. Returns its work, or
// -1.
template <DotKind kKind>
int64_t Matmul(CallContext* context, const int64_t* arguments, int64_t site);

}  // namespace stillframe::runtime
