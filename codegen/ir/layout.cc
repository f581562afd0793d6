#include "codegen/ir/layout.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace stillframe::ir {
namespace {

// Whether `axis` should have a smaller stride than `other`. Only the operands that move along both
// axes count, and there is no answer if none does.
std::optional<bool> BelongsInside(int axis, int other, absl::Span<const Layout* const> operands) {
  std::optional<bool> inside;
  for (const Layout* layout : operands) {
    const auto first = std::ranges::find(layout->order, axis);
    const auto second = std::ranges::find(layout->order, other);
    if (first == layout->order.end() || second == layout->order.end()) continue;
    if (first < second) return false;
    inside = true;
  }
  return inside;
}

}  // namespace

Axes COrder(int rank) {
  Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Axes FortranOrder(int rank) {
  Axes order = COrder(rank);
  std::ranges::reverse(order);
  return order;
}

Axes ResultOrder(int rank, absl::Span<const Layout* const> operands) {
  // The relation is partial, so the result depends on the sorting method. NumPy's iterator uses an
  // insertion sort from the innermost axis outwards.
  Axes inner_first;
  for (int axis = rank - 1; axis >= 0; --axis) {
    size_t place = inner_first.size();
    for (size_t candidate = place; candidate-- > 0;) {
      const std::optional<bool> inside = BelongsInside(axis, inner_first[candidate], operands);
      if (!inside.has_value()) continue;
      if (!*inside) break;
      place = candidate;
    }
    inner_first.insert(inner_first.begin() + place, axis);
  }
  return {inner_first.rbegin(), inner_first.rend()};
}

Axes LikeOrder(int rank, const Layout& layout, AxisSet unit_axes) {
  Axes order = layout.order;
  for (const int axis : Without(COrder(rank), unit_axes)) {
    if (std::ranges::count(layout.order, axis) == 0) order.push_back(axis);
  }
  return CompleteOrder(rank, order);
}

Axes CompleteOrder(int rank, const Axes& order) {
  if (std::ranges::is_sorted(order)) return COrder(rank);
  if (std::ranges::is_sorted(order, std::greater())) return FortranOrder(rank);
  Axes complete = COrder(rank);
  const auto* next = order.begin();
  for (int& axis : complete) {
    if (std::ranges::count(order, axis) != 0) axis = *next++;
  }
  return complete;
}

Axes Without(const Axes& order, AxisSet axes) {
  Axes rest;
  for (const int axis : order) {
    if (!Contains(axes, axis)) rest.push_back(axis);
  }
  return rest;
}

}  // namespace stillframe::ir
