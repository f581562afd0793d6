#include "runtime/kernels/dependences.h"

#include <algorithm>

#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

constexpr int64_t kUnconstrained = INT64_MIN / 4;

int64_t FloorQuotient(int64_t dividend, int64_t divisor) {
  return (dividend / divisor) - (dividend % divisor < 0 ? 1 : 0);
}

void Raise(Lag& lag, Lag least) {
  lag = {std::max(lag.below, least.below), std::max(lag.above, least.above)};
}

}  // namespace

std::optional<Lag> Dependences::LagOf(absl::Span<const Footprint> footprints) const {
  if (areas_.size() >= tuning::kMostAreasInBatch) return std::nullopt;
  Lag lag = {kUnconstrained, kUnconstrained};
  for (const Footprint& later : footprints) {
    for (const auto& [earlier, own] : areas_) {
      if ((!earlier.is_write && !later.is_write) || !earlier.all_rows.Overlaps(later.all_rows))
        continue;
      const int64_t stride = std::max(earlier.stride, later.stride);
      const int64_t other = std::min(earlier.stride, later.stride);
      if (other == Footprint::kUnordered || (other != Footprint::kOneRow && other != stride))
        return std::nullopt;
      if (stride == Footprint::kOneRow) {
        Raise(lag, own);
        continue;
      }
      Raise(lag,
            {own.below + FloorQuotient(later.first_row.end - 1 - earlier.first_row.begin, stride),
             own.above + FloorQuotient(earlier.first_row.end - 1 - later.first_row.begin, stride)});
    }
  }
  if (lag.width() >= 0) return lag;
  const int64_t below = std::clamp<int64_t>(0, lag.below, -lag.above);
  return Lag{below, -below};
}

void Dependences::Add(absl::Span<const Footprint> footprints, Lag lag) {
  for (const Footprint& footprint : footprints) {
    Area added = {footprint, lag};
    if (footprint.stride > 0) {
      added.footprint.first_row.begin -= lag.below * footprint.stride;
      added.footprint.first_row.end += lag.above * footprint.stride;
      added.lag = {};
    }
    const auto same = std::ranges::find_if(areas_, [&](const Area& area) {
      const Footprint& known = area.footprint;
      return known.stride == footprint.stride && known.is_write == footprint.is_write &&
             (known.stride == Footprint::kOneRow ? known.all_rows == footprint.all_rows
                                                 : known.all_rows.Overlaps(footprint.all_rows));
    });
    if (same == areas_.end()) {
      areas_.push_back(added);
      continue;
    }
    same->footprint.first_row.Cover(added.footprint.first_row);
    same->footprint.all_rows.Cover(footprint.all_rows);
    Raise(same->lag, added.lag);
  }
}

bool Dependences::Conflicts(Span bytes, bool is_write) const {
  return std::ranges::any_of(areas_, [&](const Area& area) {
    return (is_write || area.footprint.is_write) && area.footprint.all_rows.Overlaps(bytes);
  });
}

}  // namespace stillframe::runtime
