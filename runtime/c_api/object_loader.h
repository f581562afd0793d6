// Loads the compiler's x86-64 objects, in place of ORC. They are not linked as shared libraries,
// since exporting would then need a linker, and loading a folder that allows execution.
#pragma once

#include "runtime/device/cpu_device.h"

namespace stillframe::runtime {

absl::StatusOr<std::unique_ptr<CpuProgram>> LoadObject(std::string_view object);

}  // namespace stillframe::runtime
