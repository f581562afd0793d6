// The hardware flags that reveal arithmetic errors.
#pragma once

#include <xmmintrin.h>

#include <cstdint>

#include "runtime/math/error_bits.h"

namespace stillframe {

inline void RaiseFpErrors(uint32_t errors) { _mm_setcsr(_mm_getcsr() | errors); }

// Returns this thread's sticky flags and clears them. Writing the register is slow, and rare.
inline uint32_t TakeFpErrors() {
  const uint32_t status = _mm_getcsr();
  const uint32_t errors = status & kAllFpErrors;
  if (errors != 0) _mm_setcsr(status & ~kAllFpErrors);
  return errors;
}

}  // namespace stillframe
