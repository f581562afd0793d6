// Tells Linux `perf` the names of machine code, in the file where it looks for those of a JIT.
#pragma once

#include <string>

namespace stillframe::codegen {

// `entry` is where the region's own function has been loaded. A failure only loses the names.
void AddToPerfMap(const std::string& object, const void* entry, const std::string& region_name);

}  // namespace stillframe::codegen
