// What is known at compile time about how an array lies in memory, and NumPy's rules for the order
// in which new arrays are laid out.
#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

namespace stillframe::ir {

using Axes = absl::InlinedVector<int, 4>;
// A bit for each axis.
using AxisSet = uint64_t;

constexpr AxisSet AxisBit(int axis) { return AxisSet{1} << axis; }
constexpr bool Contains(AxisSet set, int axis) { return (set & AxisBit(axis)) != 0; }
constexpr AxisSet AllAxes(int rank) { return rank == 64 ? ~AxisSet{0} : AxisBit(rank) - 1; }

enum class Packing : uint8_t {
  kContiguous,  // Every stride follows from the shape.
  kUnitInner,   // The innermost stride is the item size.
  kStrided,
};

struct Layout {
  // From the largest stride to the smallest. An axis is absent if it is known to have length 1, or
  // is broadcast, in which case its stride is 0.
  Axes order;
  Packing packing = Packing::kContiguous;

  bool operator==(const Layout&) const = default;
};

Axes COrder(int rank);
Axes FortranOrder(int rank);

// The order of a ufunc's result, over all axes: NumPy's 'K', in which C order wins a disagreement.
Axes ResultOrder(int rank, absl::Span<const Layout* const> operands);

// The order of `copy`, `astype` and the `_like` functions, in which broadcast axes come last.
Axes LikeOrder(int rank, const Layout& layout, AxisSet unit_axes);

// Puts back the axes that `order` leaves out. They have length 1, so their place matters only to
// the strides that an array reports.
Axes CompleteOrder(int rank, const Axes& order);

Axes Without(const Axes& order, AxisSet axes);

}  // namespace stillframe::ir
