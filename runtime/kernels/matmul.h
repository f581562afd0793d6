// Computes a matrix product, or a batch of them, for compiled code.
//
// A product goes to the host's loop, and so to BLAS, with the strides that NumPy would pass, which
// gives it NumPy's bits. A batch of small products may run on our threads, and tiny ones may skip
// BLAS (see tiny_product.h).
#pragma once

#include <cstdint>

#include "runtime/call_context.h"
#include "runtime/kernels/dot.h"

namespace stillframe::runtime {

// The arguments are the dtype, the number of batch axes and their extents, and the m, n and p of
// (m, n) @ (n, p). Then the left factor, the right factor and the result each have a pointer, batch
// strides, a row stride and a column stride. Returns the work done, or -1 to make the region leave.
template <DotKind kKind>
int64_t Matmul(CallContext* context, const int64_t* arguments, int64_t site);

}  // namespace stillframe::runtime
