// Works out how many rows a kernel must stay behind the earlier kernels of a batch, when all of
// them advance row by row.
//
// The analysis uses the actual addresses and strides, so it holds however the arrays alias.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "runtime/kernels/strided.h"

namespace stillframe::runtime {

// The memory that one array of a kernel touches.
struct Footprint {
  Span first_row;
  Span all_rows;
  int64_t stride;  // The bytes from one row to the next, or one of the two constants below.
  bool is_write;

  static constexpr int64_t kOneRow = 0;      // The whole kernel runs as a single row.
  static constexpr int64_t kUnordered = -1;  // Any row may touch any part of the array.
};

// How far one kernel stays back on each side of a cut through the batch at row `t`. Taken over all
// the kernels, the rows below `t - below` depend on no other rows, and neither do the rows from
// `t + above` on. The two sides can therefore run in parallel. `below + above` is never negative.
struct Lag {
  int64_t below = 0;
  int64_t above = 0;

  int64_t width() const { return below + above; }
};

class Dependences {
 public:
  // Returns nothing if the kernel has to wait until an earlier one has finished.
  std::optional<Lag> LagOf(absl::Span<const Footprint> footprints) const;
  void Add(absl::Span<const Footprint> footprints, Lag lag);
  bool Conflicts(Span bytes, bool is_write) const;
  void Clear() { areas_.clear(); }

 private:
  // Summarises all the reads, or all the writes, that overlap and have the same stride. With a
  // positive stride, their lags are folded into `first_row` by widening it. Otherwise `lag` has
  // them.
  struct Area {
    Footprint footprint;
    Lag lag;
  };

  std::vector<Area> areas_;
};

}  // namespace stillframe::runtime
