// A frame for a function that was inlined. Only the interpreter can make one, so the function is
// called and its frame taken over.
#pragma once

#include "absl/functional/function_ref.h"
#include "frame_eval/cpython/frame.h"

namespace stillframe {

// `body` has to replace the locals, and to end the frame.
PyObject* WithFreshFrame(PyObject* function, absl::FunctionRef<PyObject*(cpython::Frame)> body);

}  // namespace stillframe
