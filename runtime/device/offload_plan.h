// Describes what the host has to know in order to run a region that was compiled for the NPU.
//
// The plan says which slots hold arrays, since those must be copied. It also lists the "pieces",
// which are the operations that the NPU lacks and asks the CPU to run. codegen/passes/npu/offload.h
// makes the plan, and offload.h follows it.
#pragma once

#include <cstdint>
#include <vector>

namespace stillframe::runtime {

struct OffloadPlan {
  // An array argument. `slot` holds its handle, and the next slot holds the address of its data.
  struct Input {
    int slot;
    // The region needs its elements, and not only its shape or a view to return.
    bool is_used = false;
    bool is_written = false;
  };

  // An array that a piece works on. Each `int` here is the number of one of the piece's slots.
  struct Operand {
    struct Axis {
      int extent;
      int stride;
    };

    int pointer;
    int handle;
    bool is_written = false;
    // This is 0 if the slots do not say which elements are touched. The whole buffer is then
    // copied.
    int64_t item_size = 0;
    std::vector<Axis> axes;
  };

  // A piece is a region of one operation. It takes exit 0 with its results, or another if it fails.
  struct Piece {
    int input_slots = 0;
    int output_slots = 0;
    std::vector<Operand> arrays;
  };

  int input_slots = 0;
  int output_slots = 0;
  std::vector<Input> inputs;
  // For each exit, the first slot of each array in its snapshot. An array's slots start with its
  // handle, whether it is the whole buffer, and the address of its data.
  std::vector<std::vector<int>> outputs;
  std::vector<Piece> pieces;
};

}  // namespace stillframe::runtime
