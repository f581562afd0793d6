// Lists by name every external function that compiled code may call.
//
// Objects are linked against this table when they are loaded. Machine code therefore holds no
// address of the process, and can be kept in the disk cache or in a package.
#pragma once

#include <string>
#include <vector>

namespace stillframe::runtime {

// The symbol under which an object exports its `RegionFunction`.
inline constexpr const char* kRegionSymbol = "sf.region";

struct Import {
  std::string name;
  void* address;
};

// Maths functions are named `sf.<name>.<dtype>`, with `.<bits>` after it for a vector form.
std::vector<Import> Imports();

}  // namespace stillframe::runtime
