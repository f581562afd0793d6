// The arithmetic errors that NumPy reports, and the hardware flags that reveal them.
#pragma once

#include <xmmintrin.h>

#include <cstdint>

namespace stillframe {

// The values are the bits of x86's MXCSR, so that reading the flags needs no translation.
inline constexpr uint32_t kInvalid = 0x1;
inline constexpr uint32_t kDivideByZero = 0x4;
inline constexpr uint32_t kOverflow = 0x8;
inline constexpr uint32_t kAllFpErrors = kInvalid | kDivideByZero | kOverflow;
// Beside other errors: they have not occurred yet, but the region must leave if they would stop it.
inline constexpr uint32_t kForeseen = 0x100;

inline void RaiseFpErrors(uint32_t errors) { _mm_setcsr(_mm_getcsr() | errors); }

// Returns this thread's sticky flags and clears them. Writing the register is slow, and rare.
inline uint32_t TakeFpErrors() {
  const uint32_t status = _mm_getcsr();
  const uint32_t errors = status & kAllFpErrors;
  if (errors != 0) _mm_setcsr(status & ~kAllFpErrors);
  return errors;
}

}  // namespace stillframe
