// Address space that is set aside for when memory runs out.
//
// Compiled code needs a little memory in order to stop and hand its state to the interpreter, which
// can then raise `MemoryError` where the program expects it. A failed `operator new` gets the
// reserve too, unless the program has a new-handler of its own.
#pragma once

#include <cstdint>

namespace stillframe::runtime {

// Sets the reserve aside if it has been released. Returns whether there is one.
bool HoldReserve();
void ReleaseReserve();
bool HasReserve();

}  // namespace stillframe::runtime
