// Loads the compiler's x86-64 object files for the C library, which cannot use LLVM's ORC.
//
// The objects are not linked into shared libraries. Exporting would then need a linker, and loading
// would need a folder whose files may be executed.
#pragma once

#include "runtime/device/cpu_device.h"

namespace stillframe::runtime {

absl::StatusOr<std::unique_ptr<CpuProgram>> LoadObject(std::string_view object);

}  // namespace stillframe::runtime
