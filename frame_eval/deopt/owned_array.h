// Hands the memory of a buffer over to an ordinary `ndarray`.
//
// An array that compiled code has allocated thus reaches Python without a copy. It owns its data
// like any other array, through a NumPy memory handler that calls our allocator.
#pragma once

#include "frame_eval/support/python.h"
#include "runtime/memory/buffers.h"

namespace stillframe {

// On failure, it sets a Python error and leaves the buffer as it was.
PyRef AdoptBuffer(runtime::Buffer& buffer);

}  // namespace stillframe
