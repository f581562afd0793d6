// Plans how a kernel that calls the host's loops works through a row in tiles.
//
// A call costs as much as dozens of elements, and spills every register. So a long row is cut into
// tiles, and short rows are packed together into one. Each call has a stage, which computes the
// operands for the whole tile into buffers on the stack and then calls the loop once. The rest of
// the kernel reads the buffers, so no step is computed twice.
#pragma once

#include <vector>

#include "codegen/ir/kernel.h"

namespace stillframe::codegen::cpu {

struct TilePlan {
  static constexpr int kNone = -1;

  struct Stage {
    int call;                   // The step that calls a loop.
    std::vector<int> operands;  // The call's operands, without the address of its loop.
    int mask = kNone;           // The result is needed only where this step is true.
    std::vector<int> stored;    // The steps that the stage computes into buffers before the call.
  };

  std::vector<Stage> stages;
  // The number of each step's buffer, or `kNone`. Steps with disjoint live ranges share a buffer.
  std::vector<int> buffers;
  // The last call can write straight to the kernel's output. The emitter does not do that if a form
  // from rounded_math.h computes most of the lanes first.
  bool writes_output = false;
};

TilePlan PlanTiles(const ir::Kernel& kernel);

// Says which steps have to be computed or loaded to get the `wanted` ones. A step that is in a
// buffer does not need its operands.
std::vector<bool> NeededSteps(const ir::Kernel& kernel, const std::vector<int>& wanted,
                              const std::vector<bool>& is_buffered);

}  // namespace stillframe::codegen::cpu
