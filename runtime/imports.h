// The import table: everything outside itself that compiled code may refer to, by name. Machine
// code therefore holds no address of the process.
#pragma once

#include <string>
#include <vector>

namespace stillframe::runtime {

// What compiled code exports: its `RegionFunction`.
inline constexpr const char* kRegionSymbol = "sf.region";

struct Import {
  std::string name;
  void* address;
};

// Maths functions are named `sf.<name>.<dtype>`, with `.<bits>` after it for a vector form.
std::vector<Import> Imports();

}  // namespace stillframe::runtime
