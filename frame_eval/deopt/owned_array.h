// Gives a buffer's memory to an ordinary `ndarray`, which owns it through a NumPy memory handler.
#pragma once

#include "frame_eval/support/python.h"
#include "runtime/memory/buffers.h"

namespace stillframe {

// Sets an error, and leaves the buffer as it was, if it fails.
PyRef AdoptBuffer(runtime::Buffer& buffer);

}  // namespace stillframe
