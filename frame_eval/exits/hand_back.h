// Gives a call to the interpreter part way through, with real frames for the inlined callees.
#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/cpython/frame.h"
#include "frame_eval/exits/materialize.h"

namespace stillframe {

using BytecodeFinder = absl::FunctionRef<const cpython::Bytecode&(PyCodeObject*)>;

// `real` is the first of `frames`. If `exception` is not null, the last of them raises it.
PyObject* HandBack(cpython::Frame real, std::span<LiveFrame> frames, PyRef exception,
                   BytecodeFinder find_bytecode);

}  // namespace stillframe
