// The product of two real vectors in memory. The host's own function computes it where it can, at
// about the cost of a kernel, so that a recurrence such as Levinson's keeps the host's very bits.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"
#include "runtime/dtype.h"

namespace stillframe::runtime {

enum class DotKind : uint8_t {
  kNone,
  kInPlace,
  kOfCopies,  // One that runs backwards is copied first, which changes how the terms are grouped.
};

// So many terms are added from first to last, as NumPy does.
inline constexpr int64_t kFewTerms = 7;
// Longer ones stream from memory, where a kernel's threads do better than another library's.
inline constexpr int64_t kLongestDot = 32'768;

using DotFunction = void (*)(void* left, intptr_t left_stride, void* right, intptr_t right_stride,
                             void* result, intptr_t length, void* unused);

void SetDotFunction(DType dtype, DotFunction function);

// Takes the arguments of the kernel that it stands in for, which reads `inputs` arrays. Returns its
// work, or 0 if the kernel has to run, as it does to tell the errors of a result that is not
// finite.
template <typename Real>
int64_t Dot(CallContext* context, const int64_t* arguments, int64_t inputs, DotKind kind);

}  // namespace stillframe::runtime
