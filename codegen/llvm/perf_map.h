// Tells Linux `perf` the names of compiled functions.
//
// The code is in no file that `perf` could read symbols from, so they are appended to
// `/tmp/perf-<pid>.map`, where it looks for those of a JIT.
#pragma once

#include <string>

namespace stillframe::codegen {

// `object` must be a single object file, and `entry` the address at which its region's function has
// been loaded. A failure to write is ignored, since it only loses the names.
void AddToPerfMap(const std::string& object, const void* entry, const std::string& region_name);

}  // namespace stillframe::codegen
