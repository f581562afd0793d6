#include "codegen/passes/loops/independence.h"

#include <algorithm>

#include "codegen/ir/arrays.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

using Bounds = Preheader::Bounds;

Bounds BoundsOf(const Linear& index, Preheader& before) {
  Value* constant = before.builder.Int(index.constant);
  Bounds sum = {constant, constant};
  for (const auto& [value, factor] : index.terms) {
    Value* multiple = before.builder.Int(std::abs(factor));
    const Bounds term = *before.BoundsOf(value);
    sum = before.Combine(
        factor > 0 ? Op::kAdd : Op::kSubtract, sum,
        std::abs(factor) == 1 ? term : before.Combine(Op::kMultiply, term, {multiple, multiple}));
  }
  return sum;
}

Value* Holds(const Linear& index, Preheader& before) {
  Builder& builder = before.builder;
  Value* holds = builder.Bool(true);
  for (Value* wrapped : index.wrapped) {
    const std::optional<Bounds> bounds = before.BoundsOf(wrapped);
    holds = builder.And(holds, bounds.has_value() ? builder.LessEqual(builder.Int(0), bounds->low)
                                                  : builder.Bool(false));
  }
  return holds;
}

// The condition that the two indices differ between any two different iterations.
Value* StayApart(const Linear& first, const Linear& second, Preheader& before) {
  Builder& builder = before.builder;
  if (first.HasTermsOf(second)) {
    const int64_t gap = first.constant - second.constant;
    return builder.Bool(first.slope == 0 ? gap != 0 : gap == 0 || gap % first.slope != 0);
  }
  const Bounds one = BoundsOf(first, before);
  const Bounds other = BoundsOf(second, before);
  return builder.Or(builder.Less(one.high, other.low), builder.Less(other.high, one.low));
}

Value* StayApart(const Access& write, const Access& other, Preheader& before) {
  Builder& builder = before.builder;
  if (write.array != other.array)
    return builder.Not(
        builder.Pure(Op::kOverlaps, {write.array, other.array}, Type::Scalar(DType::kBool)));
  Value* apart = builder.Bool(false);
  for (size_t axis = 0; axis < write.indices.size(); ++axis) {
    const std::optional<Linear>& first = write.indices[axis];
    const std::optional<Linear>& second = other.indices[axis];
    if (!first.has_value() || !second.has_value()) continue;
    // `AreDistinct` relies on this requirement too.
    before.Require(builder.And(Holds(*first, before), Holds(*second, before)));
    apart = builder.Or(apart, StayApart(*first, *second, before));
  }
  return apart;
}

bool ReadsAhead(const Access& write, const Access& read) {
  for (size_t axis = 0; axis < write.indices.size(); ++axis) {
    const std::optional<Linear>& first = write.indices[axis];
    const std::optional<Linear>& second = read.indices[axis];
    if (first.has_value() && second.has_value() && first->HasTermsOf(*second) &&
        first->slope != 0 && (second->constant - first->constant) / first->slope > 0)
      return true;
  }
  return false;
}

bool IsFixedElement(const Access& read) {
  return std::ranges::all_of(read.indices, [](const std::optional<Linear>& index) {
    return index.has_value() && index->slope == 0;
  });
}

Value* ViewOfWrites(const std::vector<const Access*>& writes, Preheader& before) {
  Builder& builder = before.builder;
  Value* array = writes[0]->array;
  const ViewMap whole = ViewMap::Identity(builder, array);
  ViewMap map = {whole.offsets, {}};
  bool has_iterations = false;
  for (const int axis : CompleteOrder(array->type.rank(), array->type.layout.order)) {
    const std::optional<Linear>& index = writes[0]->indices[axis];
    const bool is_common =
        index.has_value() && std::ranges::all_of(writes, [&](const Access* write) {
          return write->indices[axis].has_value() && write->indices[axis]->SameAs(*index);
        });
    if (!is_common || (index->slope != 0 && has_iterations)) {
      map.axes.push_back(whole.axes[axis]);
      continue;
    }
    const Bounds bounds = BoundsOf(*index, before);
    before.Require(builder.And(builder.LessEqual(builder.Int(0), bounds.low),
                               builder.Less(bounds.high, array->type.shape[axis])));
    // If several counters move in opposite directions, the bounds are wider than the index's range.
    const auto moves = [&](const Linear::Term& term) {
      return before.Invariant(term.value) == nullptr;
    };
    if (std::ranges::count_if(index->terms, moves) > 1) return nullptr;
    map.offsets[axis] = index->slope < 0 ? bounds.high : bounds.low;
    if (index->slope == 0) continue;
    map.axes.insert(map.axes.begin(), {axis, builder.Int(index->slope), before.iterations()});
    has_iterations = true;
  }
  return has_iterations ? View(builder, array, map) : nullptr;
}

}  // namespace

std::optional<Independence> RequireIndependence(const std::vector<Access>& accesses,
                                                Preheader& before) {
  if (std::ranges::count(accesses, true, &Access::is_write) * accesses.size() >
      tuning::kMostAccessPairs)
    return std::nullopt;
  Independence found = {before.builder.Bool(true), {}};
  Values conditions;
  for (const Access& write : accesses) {
    for (const Access& other : accesses) {
      if (!write.is_write || (other.is_write && &other < &write)) continue;
      Value* apart = StayApart(write, other, before);
      const bool may_meet =
          !apart->Is(1) && write.array == other.array && other.node->op == Op::kGetElement;
      if (may_meet && (IsFixedElement(other) || ReadsAhead(write, other))) {
        found.has_neither = before.builder.And(found.has_neither, apart);
        if (IsFixedElement(other)) found.fixed_reads.push_back(other.node);
      } else if (apart->Is(0)) {
        return std::nullopt;
      } else if (std::ranges::count(conditions, apart) == 0) {
        before.Require(conditions.emplace_back(apart));
      }
    }
  }
  if (before.condition()->Is(0)) return std::nullopt;
  return found;
}

bool AreDistinct(const Access& write, const Access& other) {
  if (write.array != other.array) return true;
  bool shares_iteration = false;
  for (size_t axis = 0; axis < write.indices.size(); ++axis) {
    const std::optional<Linear>& first = write.indices[axis];
    const std::optional<Linear>& second = other.indices[axis];
    if (!first.has_value() || !second.has_value() || !first->HasTermsOf(*second)) continue;
    if (first->constant != second->constant) return true;
    shares_iteration |= first->slope != 0;
  }
  // If no moving index is shared, the iterations are independent only because the two accesses
  // never meet at all.
  return !shares_iteration;
}

std::optional<Values> ViewsOfWrites(const std::vector<Access>& accesses, Preheader& before) {
  Values arrays;
  Values views;
  for (const Access& first : accesses) {
    if (!first.is_write || std::ranges::count(arrays, first.array) != 0) continue;
    arrays.push_back(first.array);
    std::vector<const Access*> writes;
    for (const Access& access : accesses) {
      if (access.is_write && access.array == first.array) writes.push_back(&access);
    }
    if (views.emplace_back(ViewOfWrites(writes, before)) == nullptr) return std::nullopt;
  }
  return views;
}

}  // namespace stillframe::ir
