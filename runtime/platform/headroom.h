// Tells whether the process is close to a limit on its memory, such as that of `ulimit -v`.
//
// Optional work that cannot recover from a failed allocation, such as running LLVM, asks first.
#pragma once

#include <cstddef>

namespace stillframe::runtime {

// Whether this many more bytes could be mapped now. It takes two system calls, and touches no page.
bool HasHeadroom(size_t bytes);

}  // namespace stillframe::runtime
