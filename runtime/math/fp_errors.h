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

// NumPy's loops report some errors by `feraiseexcept`, and the C library records an overflow from
// that in the x87 status word. Its error bits are in the same places.
inline uint32_t TakeX87Errors() {
  uint16_t status = 0;  // NOLINT(misc-const-correctness): the instruction writes it.
  asm volatile("fnstsw %0" : "=a"(status) : : "memory");
  const uint32_t errors = status & kAllFpErrors;
  if (errors != 0) asm volatile("fnclex");
  return errors;
}

inline uint32_t TakeLibraryFpErrors() { return TakeFpErrors() | TakeX87Errors(); }

}  // namespace stillframe
