// Runs a compiled loop nest, now or in a batch with later ones, and through scratch memory if its
// output overlaps an input.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"
#include "runtime/kernels/nest.h"

namespace stillframe::runtime {

struct Launched {
  // That brings the next poll nearer, in the units of `KernelInfo::cost`. Negative if the kernel
  // has failed, and changed nothing that existed before.
  int64_t work;
  int64_t has_batch;  // If so, compiled code must call `FlushBatchIfTouched` before it touches an
                      // array.
};

Launched Launch(CallContext* context, KernelFunction kernel, const KernelInfo* info,
                const int64_t* arguments, int64_t site);

// Runs the batch if it has to come before an access to these bytes. Returns whether one is left.
int64_t FlushBatchIfTouched(CallContext* context, const char* address, int64_t size,
                            int64_t is_write);

}  // namespace stillframe::runtime
