// Defines the bits for the arithmetic errors that NumPy reports.
//
// They are kept apart from fp_errors.h, which needs x86, so that the NPU's firmware can use them
// too.
#pragma once

#include <cstdint>

namespace stillframe {

// The values are the bits of x86's MXCSR, so that reading the flags needs no translation.
inline constexpr uint32_t kInvalid = 0x1;
inline constexpr uint32_t kDivideByZero = 0x4;
inline constexpr uint32_t kOverflow = 0x8;
inline constexpr uint32_t kAllFpErrors = kInvalid | kDivideByZero | kOverflow;
// Combined with other bits, this says that those errors have not occurred but may. The region
// leaves if any of them is a stopping error, and no warning is recorded.
inline constexpr uint32_t kMayOccur = 0x100;

}  // namespace stillframe
