// What the host has to know of a region that was compiled for the NPU: which slots are arrays, and
// which pieces of it the CPU runs.
#pragma once

#include <cstdint>
#include <vector>

namespace stillframe::runtime {

struct OffloadPlan {
  // An array takes a slot for its handle, and the next for its data.
  struct Input {
    int slot;
    bool is_used = false;  // Not only its shape, or a view that leaves the region.
    bool is_written = false;
  };

  // An array among the slots of a piece.
  struct Operand {
    struct Axis {
      int extent;
      int stride;
    };

    int pointer;
    int handle;
    bool is_written = false;
    int64_t item_size = 0;  // 0 if its slots do not say what it touches; all of its buffer goes.
    std::vector<Axis> axes;
  };

  // A region of one operation. It leaves by exit 0 with its results, or by another if it fails.
  struct Piece {
    int input_slots = 0;
    int output_slots = 0;
    std::vector<Operand> arrays;
  };

  int input_slots = 0;
  int output_slots = 0;
  std::vector<Input> inputs;
  // For each exit, the slots where arrays begin: (handle, is whole, data).
  std::vector<std::vector<int>> outputs;
  std::vector<Piece> pieces;
};

}  // namespace stillframe::runtime
