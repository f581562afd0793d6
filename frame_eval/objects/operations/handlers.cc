// Implements the part of `ObjectRuntime` that enters and leaves exception handlers.
#include "frame_eval/cpython/thread_state.h"
#include "frame_eval/objects/operations/object_runtime.h"

namespace stillframe::objects {

int64_t ObjectRuntime::OnException(const Operation& operation, PyObject* first, int64_t* slots) {
  if (operation.kind == Operation::Kind::kMatchException) {
    PyRef made;
    PyObject* wanted = Operand(operation, 1, slots, made);
    if (wanted == nullptr || !CanBeCaught(wanted)) return Fail();
    slots[0] = PyErr_GivenExceptionMatches(first, wanted);
    return 0;
  }
  PyThreadState* thread = PyThreadState_Get();
  if (operation.kind == Operation::Kind::kBeginHandler)
    return Deliver(operation, cpython::SwapHandledException(thread, PyRef::Borrow(first)).get(),
                   slots);
  if (!MayRelease(thread->exc_info->exc_value)) return kFailed;
  Discard(cpython::SwapHandledException(thread, PyRef::Borrow(first)));
  return 0;
}

}  // namespace stillframe::objects
