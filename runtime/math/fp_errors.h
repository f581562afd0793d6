// Reads and clears the processor's floating-point exception flags.
//
// Kernels do not test each result. The runtime reads the flags after a kernel or a library's loop
// has run, as NumPy does, to learn which warnings are due.
#pragma once

#include <xmmintrin.h>

#include <cstdint>

#include "runtime/math/error_bits.h"

namespace stillframe {

inline void RaiseFpErrors(uint32_t errors) { _mm_setcsr(_mm_getcsr() | errors); }

// Returns this thread's sticky flags and clears them. Writing MXCSR is slow, so that is done only
// if a flag is set.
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

// Takes the flags of both kinds, as is needed around a call of another library.
inline uint32_t TakeLibraryFpErrors() { return TakeFpErrors() | TakeX87Errors(); }

}  // namespace stillframe
