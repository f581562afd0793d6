// Sets some address space aside for when memory runs out.
//
// Compiled code needs a little memory in order to deoptimise, so that the interpreter can raise
// `MemoryError` where the program expects it. A failed `operator new` releases the reserve too,
// unless the program has a new-handler of its own.
#pragma once

#include <cstdint>

namespace stillframe::runtime {

// Maps the reserve if it is not held. Returns whether it is held now.
bool HoldReserve();
void ReleaseReserve();
bool HasReserve();

}  // namespace stillframe::runtime
