// Launches a kernel on behalf of compiled code.
//
// Sizes, overlaps and NumPy's error state are known only at run time, so this is where it is
// decided how a kernel runs: at once or in a batch with later ones, and through scratch memory if
// its output overlaps an input or an error may have to leave the output unchanged.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"
#include "runtime/kernels/nest.h"

namespace stillframe::runtime {

struct Launched {
  // The fuel that the launch has consumed, in the units of `KernelInfo::cost`. It is negative if
  // the kernel has failed, in which case no existing array has been changed.
  int64_t work;
  // While kernels are deferred, compiled code must call `FlushBatchIfTouched` before it touches an
  // array.
  int64_t has_batch;
};

Launched Launch(CallContext* context, KernelFunction kernel, const KernelInfo* info,
                const int64_t* arguments, int64_t site);

// Runs the batch if it has to come before an access to these bytes. Returns whether a batch is
// still pending.
int64_t FlushBatchIfTouched(CallContext* context, const char* address, int64_t size,
                            int64_t is_write);

}  // namespace stillframe::runtime
