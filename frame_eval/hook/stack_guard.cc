#include "frame_eval/hook/stack_guard.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <bit>
#include <cstdint>

#include "frame_eval/cpython/frame.h"
#include "runtime/platform/headroom.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

constexpr size_t kGuardBytes = size_t{64} << 10;

struct Stack {
  uintptr_t end = 0;  // The lowest address.
  // Free memory is checked again when the stack grows below this address.
  uintptr_t next_check = UINTPTR_MAX;
  // Subtracting an address from it gives the bytes in use, with those of the earlier stacks.
  uintptr_t origin = 0;
  bool is_mapped = false;  // Otherwise the kernel may have to extend it.
};
thread_local Stack current_stack;

// The depth of the stack, in bytes, at which memory was found to be short. The flag covers all
// threads, and spares most calls a thread-local access.
thread_local size_t short_from = SIZE_MAX;
bool has_been_short = false;

struct Job {
  absl::FunctionRef<PyObject*()> call;
  PyObject* result = nullptr;
};
thread_local Job* starting_job = nullptr;

Stack FindStack() {
  Stack stack = {.end = 1, .next_check = 0};
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return stack;
  void* end = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &end, &size);
  pthread_attr_destroy(&attributes);
  stack.end = std::bit_cast<uintptr_t>(end);
  stack.origin = stack.end + size;
  stack.next_check = stack.origin - tuning::kStackBytesBetweenChecks;
  return stack;
}

uintptr_t StackPointer() { return std::bit_cast<uintptr_t>(__builtin_frame_address(0)); }

[[gnu::noinline]] size_t CheckMemory(Stack& stack, uintptr_t here) {
  if (stack.end == 0) stack = FindStack();
  if (here >= stack.next_check || here < stack.end) return here - stack.end;
  const size_t used = stack.origin - here;
  if (used < short_from &&
      !runtime::HasHeadroom((tuning::kStackGrowthOnLeaving * used) + tuning::kHeadroomForProgram)) {
    short_from = used;
    has_been_short = true;
  }
  // If the kernel fails to extend a stack, the process dies.
  if (used >= short_from && !stack.is_mapped &&
      !runtime::HasHeadroom(4 * tuning::kStackBytesBetweenChecks))
    return 0;
  stack.next_check = here - tuning::kStackBytesBetweenChecks;
  return here - stack.end;
}

}  // namespace

size_t StackBytesLeft() {
  Stack& stack = current_stack;
  const uintptr_t here = StackPointer();
  // On a stack that someone else has set up, the difference is huge, so no new stack is made.
  return here >= stack.next_check ? here - stack.end : CheckMemory(stack, here);
}

bool IsShortOfStack() {
  // There is a margin, since the callers within one level of recursion ask from different depths.
  return has_been_short &&
         current_stack.origin - StackPointer() + (tuning::kStackBytesBetweenChecks / 2) >=
             short_from;
}

uintptr_t StackLimitForCalls() {
  const size_t left = StackBytesLeft();
  if (left == 0) return UINTPTR_MAX;
  return StackPointer() + tuning::kStackForCall -
         std::min(left, tuning::kStackForCall + tuning::kStackBytesBetweenHostChecks);
}

PyObject* CallOnNewStack(absl::FunctionRef<PyObject*()> call) {
  void* stack = mmap(nullptr, tuning::kNewStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return PyErr_NoMemory();
  mprotect(stack, kGuardBytes, PROT_NONE);
  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {stack, 0, tuning::kNewStackBytes};
  callee.uc_link = &caller;
  makecontext(
      &callee,
      [] {
        Job* job = starting_job;
        job->result = job->call();
      },
      0);
  Job job = {call};
  starting_job = &job;
  const auto end = std::bit_cast<uintptr_t>(stack);
  const uintptr_t top = end + tuning::kNewStackBytes;
  const size_t used = current_stack.origin - std::min(StackPointer(), current_stack.origin);
  const Stack outer =
      std::exchange(current_stack, {.end = end,
                                    .next_check = top - tuning::kStackBytesBetweenChecks,
                                    .origin = top + used,
                                    .is_mapped = true});
  const intptr_t distance = cpython::MoveStackLimit(PyThreadState_Get(), end + kGuardBytes);
  swapcontext(&caller, &callee);
  cpython::RestoreStackLimit(PyThreadState_Get(), distance);
  current_stack = outer;
  starting_job = nullptr;
  munmap(stack, tuning::kNewStackBytes);
  return job.result;
}

PyObject* CallWithEnoughStack(absl::FunctionRef<PyObject*()> call) {
  const cpython::CallAllowance allowance(PyThreadState_Get());
  return StackBytesLeft() < tuning::kStackForCall ? CallOnNewStack(call) : call();
}

}  // namespace stillframe
