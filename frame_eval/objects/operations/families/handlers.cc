// Defines the operations that enter and leave exception handlers, and the failure that tests force.
#include <algorithm>

#include "frame_eval/cpython/thread_state.h"
#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/object_runtime.h"

namespace stillframe::objects {
namespace {

int64_t forced_deopt_countdown = 0;
bool is_forcing = false;

int64_t BeginHandler(ObjectRuntime& run, const Operation& operation, PyObject* raised,
                     int64_t* slots) {
  const PyRef before = cpython::SwapHandledException(PyThreadState_Get(), PyRef::Borrow(raised));
  return run.Deliver(operation, before.get(), slots);
}

int64_t EndHandler(ObjectRuntime& run, const Operation& /*operation*/, PyObject* before,
                   int64_t* /*slots*/) {
  PyThreadState* thread = PyThreadState_Get();
  if (!run.MayRelease(thread->exc_info->exc_value)) return kFailed;
  run.Discard(cpython::SwapHandledException(thread, PyRef::Borrow(before)));
  return 0;
}

int64_t MatchException(ObjectRuntime& run, const Operation& operation, PyObject* raised,
                       int64_t* slots) {
  PyRef made;
  PyObject* wanted = run.Operand(operation, 1, slots, made);
  if (wanted == nullptr || !CanBeCaught(wanted)) return run.Fail();
  slots[0] = PyErr_GivenExceptionMatches(raised, wanted);
  return 0;
}

int64_t FailIfForced(ObjectRuntime& /*run*/, const Operation& /*operation*/, PyObject* /*none*/,
                     int64_t* /*slots*/) {
  const int64_t left = std::max<int64_t>(forced_deopt_countdown - 1, 0);
  return std::exchange(forced_deopt_countdown, left) == 1 ? kFailed : 0;
}

}  // namespace

int64_t ForceDeopt(int64_t count) {
  is_forcing = count > 0;
  return std::exchange(forced_deopt_countdown, count);
}

bool IsForcingDeopts() { return is_forcing; }

std::span<const Definition> HandlerOperations() {
  using enum Operation::Kind;
  static constexpr auto kTable = std::to_array<Definition>({
      {kBeginHandler, "begin_handler", {}, BeginHandler},
      {kEndHandler, "end_handler", {}, EndHandler},
      {kMatchException, "match_exception", {}, MatchException},
      {.kind = kForcedDeopt,
       .name = "forced_deopt",
       .effects = {.leaves_objects_alive = true, .may_change_arrays = true},
       .on_real = FailIfForced,
       .needs_subject = false},
  });
  return kTable;
}

}  // namespace stillframe::objects
