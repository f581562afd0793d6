// Finds the inner loops of ufuncs, for compiled code to call.
#pragma once

#include "frame_eval/capture/numpy/dtypes.h"

namespace stillframe::capture::numpy {

// The address of a `runtime::InnerLoop`, as an input, so that the graph holds none.
Value* AddressOfLoop(Context& context, PyObject* ufunc, const std::vector<DType>& dtypes);
// Likewise, but null if there is none.
Value* FindLoop(Context& context, PyObject* ufunc, const std::vector<DType>& dtypes);
// Gives the runtime NumPy's loops for the maths functions, once. Returns whether it has them all.
bool ProvideMathLoops();
// The ufunc and the dtypes that such an address is for.
std::pair<PyObject*, std::vector<DType>> LoopAt(int64_t address);

}  // namespace stillframe::capture::numpy
