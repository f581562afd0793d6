// Finds the inner loops of ufuncs, so that compiled code can call them directly.
//
// This serves the ufuncs that have no IR primitives, as well as LAPACK and the FFTs. It also gives
// the maths functions exactly NumPy's results.
#pragma once

#include "frame_eval/capture/numpy/dtypes.h"

namespace stillframe::capture::numpy {

// Returns the address of the `runtime::InnerLoop` for these dtypes, and bails out if there is none.
// The address is an input of the graph, so that the code does not depend on this process.
Value* AddressOfLoop(Context& context, PyObject* ufunc, const std::vector<DType>& dtypes);
// Like `AddressOfLoop`, but returns null if there is no such loop.
Value* FindLoop(Context& context, PyObject* ufunc, const std::vector<DType>& dtypes);
// Registers NumPy's loops for the maths functions with the runtime, unless that is done already.
// Returns whether they were all found.
bool ProvideMathLoops();
// Returns the ufunc and the dtypes of the loop at an address that these functions have given out.
std::pair<PyObject*, std::vector<DType>> LoopAt(int64_t address);

}  // namespace stillframe::capture::numpy
