// Links an object file and the firmware's library into a flat image, by running `ld.lld`.
//
// The device runs the image wherever it is copied to, and relocates nothing. Linking therefore
// fails if the code has writable data or holds an absolute address.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace stillframe::codegen::hexagon {

// The image begins with this function, which must be alone in this section.
inline constexpr const char* kEntrySymbol = "sf.entry";
inline constexpr const char* kEntrySection = ".text.sf.entry";

absl::StatusOr<std::string> Link(const std::string& linker, const std::string& object);

}  // namespace stillframe::codegen::hexagon
