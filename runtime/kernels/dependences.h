// How far a kernel must keep behind earlier ones, if all of them advance row by row.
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
  int64_t stride;  // Positive, or one of these two.
  bool is_write;

  static constexpr int64_t kOneRow = 0;
  static constexpr int64_t kUnordered = -1;  // Any row may touch any of it.
};

// For any `t`, the kernels' rows below `t - below` need none of their other rows, and neither do
// those from `t + above` on. The sum of the two is never negative.
struct Lag {
  int64_t below = 0;
  int64_t above = 0;

  int64_t width() const { return below + above; }
};

class Dependences {
 public:
  // Nothing if the kernel has to wait for all of an earlier one.
  std::optional<Lag> LagOf(absl::Span<const Footprint> footprints) const;
  void Add(absl::Span<const Footprint> footprints, Lag lag);
  bool Conflicts(Span bytes, bool is_write) const;
  void Clear() { areas_.clear(); }

 private:
  // Stands for all reads, or all writes, that overlap and have one stride. Its first row is spread
  // by their lags, unless it is the only row.
  struct Area {
    Footprint footprint;
    Lag lag;
  };

  std::vector<Area> areas_;
};

}  // namespace stillframe::runtime
