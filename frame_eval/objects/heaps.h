// `heappush` and `heappop`, which leave a list as `heapq` does. They make all their comparisons
// first, and raise with nothing changed if one would need the user's code.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe::objects {

PyRef HeapPushFunction();
PyRef HeapPopFunction();

}  // namespace stillframe::objects
