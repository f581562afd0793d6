// Matrix products. The host supplies the loops, so that they use the BLAS that it has loaded.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"
#include "runtime/dtype.h"

namespace stillframe::runtime {

// The inner loop of a generalised ufunc with the signature (m,n),(n,p)->(m,p).
using MatmulLoop = void (*)(char** arrays, const intptr_t* extents, const intptr_t* strides,
                            void* data);

void SetMatmulLoop(DType dtype, MatmulLoop loop, void* data);

// The arguments are the dtype, the number of batch axes, their extents, m, n and p; then for the
// left, the right and the result a pointer, the batch strides and two more. Returns its work, or
// -1.
int64_t Matmul(CallContext* context, const int64_t* arguments, int64_t site);

}  // namespace stillframe::runtime
