// Computes the dot product of two real vectors by calling the host's function for it.
//
// Under Python that is NumPy's own, and it gets the strides that NumPy would pass, so the result
// has NumPy's bits.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"
#include "runtime/dtype.h"

namespace stillframe::runtime {

// Says which NumPy function's bits a product must have. They differ because BLAS groups the terms
// according to the strides that it is given.
enum class DotKind : uint8_t {
  kNone,      // Any order will do.
  kInPlace,   // `np.matmul` passes its operands without copying them.
  kOfCopies,  // `np.dot` copies those that run backwards, and matrices that are not contiguous.
};

using DotFunction = void (*)(void* left, intptr_t left_stride, void* right, intptr_t right_stride,
                             void* result, intptr_t length, void* unused);

void SetDotFunction(DType dtype, DotFunction function);

// The arguments are the `DotKind`, the length, and a pointer and a stride for each vector. The
// result overwrites `arguments[0]`. Returns the work done, or -1 to make the region leave.
template <typename Real>
int64_t Dot(CallContext* context, int64_t* arguments, int64_t site);

}  // namespace stillframe::runtime
