// Lets a temporary argument die when the callee drops it, although the call passes through C.
//
// This finds the slots of the calling frame that still hold the arguments, and has them cleared
// once the callee's frame starts; see hook/argument_handover.h. It does so only if the program
// could notice an argument's lifetime.
#pragma once

#include <optional>

#include "frame_eval/guards/lifetimes.h"
#include "frame_eval/hook/argument_handover.h"

namespace stillframe {

class LentArguments {
 public:
  // CPython has called `callable`, which is about to call `function`. The other parameters are
  // those of a vectorcall.
  LentArguments(PyObject* callable, PyObject* function, PyObject* const* arguments, size_t count,
                PyObject* keywords) {
    const std::span all(arguments,
                        PyVectorcall_NARGS(count) + (keywords != nullptr ? Py_SIZE(keywords) : 0));
    if (!std::ranges::any_of(all, IsNoticeableLastReference) || !PyFunction_Check(function)) return;
    const std::span<uintptr_t> slots =
        cpython::FindLentArguments(PyThreadState_Get(), callable, all);
    if (!slots.empty())
      handover_.emplace(function, [slots] { cpython::ReleaseLentArguments(slots); });
  }

 private:
  mutable std::optional<ArgumentHandover> handover_;  // The hook changes it.
};

}  // namespace stillframe
