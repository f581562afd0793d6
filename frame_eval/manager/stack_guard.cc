#include "frame_eval/manager/stack_guard.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <bit>
#include <cstdint>
#include "frame_eval/cpython/frame.h"

namespace stillframe {
namespace {

constexpr size_t kNewStackBytes = size_t{16} << 20;
constexpr size_t kGuardBytes = size_t{64} << 10;

thread_local uintptr_t stack_end = 0;

struct Job {
  absl::FunctionRef<PyObject*()> call;
  PyObject* result = nullptr;
};
thread_local Job* starting_job = nullptr;

uintptr_t FindStackEnd() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 1;
  void* end = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &end, &size);
  pthread_attr_destroy(&attributes);
  return std::bit_cast<uintptr_t>(end);
}

}  // namespace

size_t StackBytesLeft() {
  uintptr_t& end = stack_end;
  if (end == 0) end = FindStackEnd();
  // On a stack that someone else has set up, the difference is huge one way or the other.
  return std::bit_cast<uintptr_t>(__builtin_frame_address(0)) - end;
}

PyObject* CallOnNewStack(absl::FunctionRef<PyObject*()> call) {
  void* stack = mmap(nullptr, kNewStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return PyErr_NoMemory();
  mprotect(stack, kGuardBytes, PROT_NONE);
  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {stack, 0, kNewStackBytes};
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
  const uintptr_t outer_end = std::exchange(stack_end, std::bit_cast<uintptr_t>(stack));
  const intptr_t distance = cpython::MoveStackLimit(PyThreadState_Get(), stack_end + kGuardBytes);
  swapcontext(&caller, &callee);
  cpython::RestoreStackLimit(PyThreadState_Get(), distance);
  stack_end = outer_end;
  starting_job = nullptr;
  munmap(stack, kNewStackBytes);
  return job.result;
}

PyObject* CallWithRoom(absl::FunctionRef<PyObject*()> call) {
  const cpython::CallAllowance allowance(PyThreadState_Get());
  return StackBytesLeft() < kStackForCall ? CallOnNewStack(call) : call();
}

}  // namespace stillframe
