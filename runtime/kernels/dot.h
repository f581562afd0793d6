// The product of two real vectors, by the host's own function.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"
#include "runtime/dtype.h"

namespace stillframe::runtime {

// Whose bits a product has to have. BLAS groups the terms by the strides that it is given.
enum class DotKind : uint8_t {
  kNone,      // Any order will do.
  kInPlace,   // `np.matmul` passes its operands as they lie.
  kOfCopies,  // `np.dot` copies those that run backwards, and matrices that are not contiguous.
};

using DotFunction = void (*)(void* left, intptr_t left_stride, void* right, intptr_t right_stride,
                             void* result, intptr_t length, void* unused);

void SetDotFunction(DType dtype, DotFunction function);

// The arguments are the `DotKind`, the length, and a pointer and a stride for each vector. The
// result replaces the first. Returns its work, or -1.
template <typename Real>
int64_t Dot(CallContext* context, int64_t* arguments, int64_t site);

}  // namespace stillframe::runtime
