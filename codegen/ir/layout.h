// Describes what is known at compile time about how an array lies in memory.
//
// It also has NumPy's rules for the order in which a new array's axes are laid out. They must be
// followed exactly, since a program can see strides, and the order of a sum depends on them.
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
  // The axes, from the largest stride to the smallest. An axis is left out if it is known to have
  // length 1, or if it is broadcast and so has a stride of 0.
  Axes order;
  Packing packing = Packing::kContiguous;

  bool operator==(const Layout&) const = default;
};

Axes COrder(int rank);
Axes FortranOrder(int rank);

// The order of all the axes of a ufunc's result. This is NumPy's order 'K', in which C order wins
// if the operands disagree.
Axes ResultOrder(int rank, absl::Span<const Layout* const> operands);

// The order of `copy`, `astype` and the `_like` functions, in which broadcast axes come last.
Axes LikeOrder(int rank, const Layout& layout, AxisSet unit_axes);

// Puts back the axes that `order` leaves out. They have length 1, so their place matters only to
// the strides that an array reports.
Axes CompleteOrder(int rank, const Axes& order);

Axes Without(const Axes& order, AxisSet axes);

}  // namespace stillframe::ir
