// How a kernel that calls the host's loops works through a row.
//
// A call costs as much as dozens of elements, and spills every register. So a long row is cut into
// tiles, and short rows are packed into one. For each call in turn, a stage computes its operands
// for the whole tile into buffers on the stack, and the loop is called once. The rest of the kernel
// then reads the buffers. No step is computed twice.
#pragma once

#include <vector>

#include "codegen/ir/kernel.h"

namespace stillframe::codegen::cpu {

struct TilePlan {
  static constexpr int kNone = -1;

  struct Stage {
    int call;
    std::vector<int> operands;  // The call's arrays, without the address of its loop.
    int mask = kNone;           // The result is needed only where this step is true.
    std::vector<int> stored;    // The steps that it computes into their buffers.
  };

  std::vector<Stage> stages;
  std::vector<int> buffers;  // For each step, or `kNone`. Steps whose lives do not meet share one.
  bool writes_output = false;  // The last call needs no buffer, unless a vector form comes first.
};

TilePlan PlanTiles(const ir::Kernel& kernel);

// Which steps have to be computed or loaded for those that are `wanted`, if some are in buffers.
std::vector<bool> NeededSteps(const ir::Kernel& kernel, const std::vector<int>& wanted,
                              const std::vector<bool>& is_buffered);

}  // namespace stillframe::codegen::cpu
