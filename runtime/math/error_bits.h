// The arithmetic errors that NumPy reports.
#pragma once

#include <cstdint>

namespace stillframe {

// The values are the bits of x86's MXCSR, so that reading the flags needs no translation.
inline constexpr uint32_t kInvalid = 0x1;
inline constexpr uint32_t kDivideByZero = 0x4;
inline constexpr uint32_t kOverflow = 0x8;
inline constexpr uint32_t kAllFpErrors = kInvalid | kDivideByZero | kOverflow;
// Beside other errors: they have not occurred yet, but the region must leave if they would stop it.
inline constexpr uint32_t kForeseen = 0x100;

}  // namespace stillframe
