// Runs a loop whose trips are independent, on several threads if they turn out to be long enough.
//
// Any trip may fail a check, and then no later one may have left a trace. So a round of trips first
// saves what it can write. If one fails, that is put back and the round is run in order.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"

namespace stillframe::runtime {

inline constexpr int64_t kNoExit = -1;

// Polls, and runs the trips from `begin` up to `end`. It leaves as a region does, or with
// `kNoExit`. `work` is what has been done since the last poll.
using LoopFunction = RegionOutcome (*)(CallContext* context, const int64_t* captured,
                                       int64_t* outputs, int64_t begin, int64_t end, int64_t work);

// The description has: how many trips are best run together; the slots that `outputs` needs; the
// number of trips; whether they are independent; whether they are alike and only the first can
// fail; and the number of arrays that they write. Each of those has its item size, rank, pointer,
// extents and strides, and the trips run along its first axis.
RegionOutcome RunParallelLoop(CallContext* context, LoopFunction body, const int64_t* captured,
                              int64_t* outputs, const int64_t* description, int64_t work);

}  // namespace stillframe::runtime
