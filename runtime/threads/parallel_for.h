// Runs a user's loop whose iterations are independent, on several threads if they turn out to be
// long enough.
//
// Any iteration may fail a check, and then no later one may have had any effect. So the loop runs
// in rounds, each of which first saves the memory that it can write. If an iteration fails, that
// memory is restored and the round is run again in order.
#pragma once

#include <cstdint>

#include "runtime/call_context.h"

namespace stillframe::runtime {

inline constexpr int64_t kNoExit = -1;

// The compiled body of a loop. It polls, and runs the iterations [begin, end). It returns one of
// the region's exits, or `kNoExit` if it has finished them. `work` is the work since the last poll.
using LoopFunction = RegionOutcome (*)(CallContext* context, const int64_t* captured,
                                       int64_t* outputs, int64_t begin, int64_t end, int64_t work);

// `description` holds, in this order:
//   - how many iterations are best run together, as in one vector;
//   - how many slots `outputs` needs;
//   - the number of iterations;
//   - whether they are independent;
//   - whether they all take about as long and only the first can fail, so that nothing need be
//   saved;
//   - the number of arrays that they write, and for each its item size, rank, pointer, extents and
//     strides. The iterations run along the first axis of each.
RegionOutcome RunParallelLoop(CallContext* context, LoopFunction body, const int64_t* captured,
                              int64_t* outputs, const int64_t* description, int64_t work);

}  // namespace stillframe::runtime
