// Makes a real frame for a function that was inlined, for use after an exit or in a library call.
//
// Only CPython can make a frame. So the function is called with `None` for each argument, and the
// hook takes the frame over before its first instruction runs.
#pragma once

#include "absl/functional/function_ref.h"
#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/cpython/frame.h"

namespace stillframe {

// Passes a new frame of `function` to `body`, which must replace the locals and end the frame.
PyObject* WithFreshFrame(PyObject* function, absl::FunctionRef<PyObject*(cpython::Frame)> body);

// Makes a generator of `function` that is suspended before `next`, with these locals and this
// stack. `delegates` says that it has stopped in a `yield from`.
PyObject* NewSuspendedGenerator(PyObject* function, const cpython::Bytecode& bytecode, int next,
                                bool delegates, std::span<PyObject* const> slots);
// Resumes a generator as `PyIter_Next` does, but passes its frame, with an empty stack, to `body`.
PyObject* WithFrameOfGenerator(PyObject* generator, PyCodeObject* code,
                               absl::FunctionRef<PyObject*(cpython::Frame)> body);

// Returns code that does nothing, but has the file and the name of `model`, and this line. Returns
// null, with no error set, if it fails.
PyRef NewPlaceholderCode(const PyCodeObject* model, int line);
// Makes the call from a frame of such code, so that warnings are attributed to its line. The frame
// shows in no traceback.
PyObject* CallFromPlace(PyObject* code, PyObject* globals, absl::FunctionRef<PyObject*()> call);

}  // namespace stillframe
