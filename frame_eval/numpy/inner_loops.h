// Finds the inner loops of ufuncs, for compiled code to call.
#pragma once

#include "frame_eval/numpy/dtypes.h"

namespace stillframe::numpy {

// The address of a `runtime::InnerLoop`, as an input, so that the graph holds none.
Value* AddressOfLoop(Tracer& tracer, PyObject* ufunc, const std::vector<DType>& dtypes);

}  // namespace stillframe::numpy
