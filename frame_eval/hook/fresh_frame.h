// A frame for a function that was inlined. Only the interpreter can make one, so the function is
// called and its frame taken over.
#pragma once

#include "absl/functional/function_ref.h"
#include "frame_eval/cpython/frame.h"

namespace stillframe {

// `body` has to replace the locals, and to end the frame.
PyObject* WithFreshFrame(PyObject* function, absl::FunctionRef<PyObject*(cpython::Frame)> body);

// Code with nothing in it but a place in the source. Null on an error, which is dropped.
PyRef NewPlaceholderCode(const PyCodeObject* model, int line);
// Makes the call from a frame of such code, so that warnings have its place. It shows in no
// traceback.
PyObject* CallFromPlace(PyObject* code, PyObject* globals, absl::FunctionRef<PyObject*()> call);

}  // namespace stillframe
