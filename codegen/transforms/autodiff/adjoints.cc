#include "codegen/transforms/autodiff/adjoints.h"

#include <algorithm>

#include "codegen/ir/editing.h"
#include "codegen/ir/element_loops.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

// Whether both are plain slices of one array, of one shape, that are only shifted a little.
bool AreNeighbours(const Value* first, const Value* second) {
  const auto is_plain = [](const Value* slice) {
    if (slice->node == nullptr || slice->node->op != Op::kView) return false;
    const ViewMap map = ViewMap::Of(*slice->node);
    bool plain = map.axes.size() == map.offsets.size() && BroadcastAxes(slice->type) == 0;
    for (int axis = 0; plain && axis < std::ssize(map.axes); ++axis)
      plain = map.axes[axis].source_axis == axis && map.axes[axis].step->Is(1);
    return plain;
  };
  const auto are_near = [](const Value* a, const Value* b) {
    return a == b || (a->is_constant() && b->is_constant() &&
                      std::abs(a->bits - b->bits) <= tuning::kWidestStencil);
  };
  return is_plain(first) && is_plain(second) &&
         first->node->operands[0] == second->node->operands[0] &&
         first->type.shape == second->type.shape &&
         std::ranges::equal(ViewMap::Of(*first->node).offsets, ViewMap::Of(*second->node).offsets,
                            are_near);
}

}  // namespace

Cells::Cells(Writer& writer)
    : writer_(writer),
      array_(NewArray(writer.builder, DType::kFloat64, {writer.builder.Int(2)}, {0},
                      /*zeroed=*/true, writer.exit())) {}

Value* Cells::NumberOf(const Value* scalar) {
  const int64_t number = numbers_.try_emplace(scalar, numbers_.size()).first->second;
  array_->type.shape[0] = writer_.builder.Int(std::ssize(numbers_) + 1);
  return writer_.builder.Int(number);
}

void Cells::Add(const Value* scalar, Value* adjoint) {
  Builder& builder = writer_.builder;
  Value* number = NumberOf(scalar);
  SetElement(
      builder, array_, {number},
      builder.Add(GetElement(builder, array_, {number}), builder.Cast(adjoint, DType::kFloat64)));
}

Value* Cells::Take(const Value* scalar) {
  Builder& builder = writer_.builder;
  Value* adjoint = GetElement(builder, array_, {NumberOf(scalar)});
  SetElement(builder, array_, {NumberOf(scalar)}, builder.Float(DType::kFloat64, 0));
  return builder.Cast(adjoint, scalar->dtype());
}

Value* ShadowOf(Writer& writer, Value* array) {
  Node* node = writer.builder.Append(Op::kShadow, {array});
  node->exit = writer.exit();
  return writer.builder.graph().AddResult(node, array->type);
}

Adjoints::Pending& Adjoints::PendingFor(Value* root) {
  Pending*& pending = pending_by_root_[root];
  if (pending == nullptr) pending = &pending_.emplace_back(Pending{root});
  return *pending;
}

// Turns the adjoint of a view into one of its source. Returns null unless the view covers it all.
Value* Adjoints::ThroughView(const Node& view, Value* adjoint) {
  Builder& builder = writer_.builder;
  const Value* source = view.operands[0];
  if (view.op == Op::kRestride) return nullptr;
  if (view.op == Op::kReshape) {
    if (!adjoint->is_array()) return adjoint;
    const Type& type = adjoint->type;
    if (!type.IsCContiguous())
      adjoint = writer_.Copy(adjoint, Type::Array(type.dtype, type.shape, {COrder(type.rank())}));
    return Reshape(builder, adjoint, primal(source->type.shape));
  }
  const ViewMap map = ViewMap::Of(view);
  ViewMap back = {Values(map.axes.size(), builder.Int(0)), {}};
  AxisSet summed = AllAxes(static_cast<int>(map.axes.size()));
  for (int axis = 0; axis < source->type.rank(); ++axis) {
    Value* extent = source->type.shape[axis];
    const auto* kept = std::ranges::find(map.axes, axis, &ViewMap::Axis::source_axis);
    const bool is_whole = kept != map.axes.end() && kept->extent == extent && kept->step->Is(1) &&
                          map.offsets[axis]->Is(0);
    if (!is_whole && (!extent->Is(1) || kept != map.axes.end())) return nullptr;
    const auto own = static_cast<int>(kept - map.axes.begin());
    back.axes.push_back(
        {is_whole ? own : ViewMap::kNewAxis, builder.Int(is_whole ? 1 : 0), extent});
    if (is_whole) summed &= ~AxisBit(own);
  }
  summed &= ~view.result()->type.UnitAxes();
  if (summed != 0)
    adjoint = writer_.Sum(writer_.AsArray(adjoint, primal(view.result()->type)), summed,
                          /*keeps_axes=*/true);
  if (!adjoint->is_array()) return adjoint;
  for (ViewMap::Axis& axis : back.axes) axis.extent = primal(axis.extent);
  return View(builder, adjoint, back);
}

void Adjoints::Add(Value* value, Value* adjoint) {
  if (adjoint == nullptr || !sweep_.activity.IsActive(value)) return;
  if (!value->is_array() && adjoint->is_array())
    adjoint = writer_.Sum(adjoint, AllAxes(adjoint->type.rank()), false);
  Value* root = value->is_array() ? sweep_.activity.RootOf(value) : value;
  for (; value != root; value = value->node->operands[0]) {
    Value* passed = ThroughView(*value->node, adjoint);
    if (passed == nullptr) return PendingFor(root).parts.push_back({value, adjoint});
    adjoint = passed;
  }
  Pending& pending = PendingFor(root);
  pending.whole = writer_.Add(pending.whole, adjoint);
}

Value* Adjoints::MemoryOf(Value* root) {
  Value*& memory = PendingFor(root).memory;
  if (memory != nullptr) return memory;
  if (sweep_.activity.FamilyOf(root).is_confined) {
    const Type type = primal(root->type);
    return memory = NewArray(writer_.builder, type.dtype, type.shape, OrderLike(type),
                             /*zeroed=*/true, writer_.exit());
  }
  if (!IsInScopeOfBackwardSweep(root, writer_.request.span))
    return memory = ShadowOf(writer_, primal(root));
  Value*& shared = sweep_.shared_shadows[root];
  if (shared == nullptr)
    InsertBefore(writer_.builder, *sweep_.start, [&] { shared = ShadowOf(writer_, root); });
  return memory = shared;
}

Value* Adjoints::Mirror(Value* array) {
  if (array == sweep_.activity.RootOf(array)) return MemoryOf(array);
  const Node& view = *array->node;
  Values operands = primal(absl::MakeConstSpan(view.operands).subspan(1));
  operands.insert(operands.begin(), Mirror(view.operands[0]));
  return writer_.builder.Pure(view.op, operands, primal(array->type), view.attributes);
}

void Adjoints::AddInto(Value* mirror, Value* adjoint, bool may_overlap) {
  Builder& builder = writer_.builder;
  if (may_overlap) {
    return ForEachPosition(builder, mirror->type.shape, [&](const Values& at) {
      Value* term = adjoint->is_array() ? GetElement(builder, adjoint, at) : adjoint;
      SetElement(builder, mirror, at, builder.Add(GetElement(builder, mirror, at), term));
    });
  }
  if (const AxisSet repeated = BroadcastAxes(mirror->type); repeated != 0) {
    adjoint = writer_.Sum(writer_.AsArray(adjoint, mirror->type), repeated, /*keeps_axes=*/true);
    mirror = WithoutBroadcast(writer_, mirror);
  }
  writer_.Assign(mirror, writer_.Add(mirror, adjoint));
}

// Adds the adjoints of shifted slices. One fused pass covers the box that all the slices have in
// common, and the thin rim that is left of each slice is added separately.
void Adjoints::AddStencil(const std::vector<Part>& parts) {
  Builder& builder = writer_.builder;
  const int rank = parts[0].view->type.rank();
  std::vector<std::pair<Value*, Value*>> boxes;  // The mirror and the adjoint of each slice.
  for (const auto& [view, adjoint] : parts) boxes.emplace_back(Mirror(view), adjoint);
  std::vector<std::pair<Value*, Value*>> rims;
  for (int axis = 0; axis < rank; ++axis) {
    const auto offset = [axis](const Part& part) {
      return part.view->node->operands[1 + axis]->bits;
    };
    const int64_t least = offset(std::ranges::min(parts, {}, offset));
    const int64_t most = offset(std::ranges::max(parts, {}, offset));
    if (least == most) continue;
    Value* extent = boxes[0].first->type.shape[axis];
    Value* common =
        builder.Maximum(builder.Subtract(extent, builder.Int(most - least)), builder.Int(0));
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto slice = [&](Value* start, Value* length) {
        const auto [mirror, adjoint] = boxes[i];
        return std::pair(
            writer_.Slice(mirror, axis, start, length),
            adjoint->is_array() ? writer_.Slice(adjoint, axis, start, length) : adjoint);
      };
      Value* begin = builder.Minimum(builder.Int(most - offset(parts[i])), extent);
      Value* end = builder.Add(begin, common);
      if (offset(parts[i]) != most) rims.push_back(slice(builder.Int(0), begin));
      if (offset(parts[i]) != least)
        rims.push_back(slice(end, builder.Assume(builder.Subtract(extent, end), kExtentRange)));
      boxes[i] = slice(begin, common);
    }
  }
  Value* sum = nullptr;
  for (const auto& [mirror, adjoint] : boxes) sum = writer_.Add(sum, adjoint);
  AddInto(boxes[0].first, sum, false);
  for (const auto& [mirror, adjoint] : rims) AddInto(mirror, adjoint, false);
}

void Adjoints::AddParts(Pending& pending) {
  std::vector<Part> parts = std::exchange(pending.parts, {});
  while (!parts.empty()) {
    const Part first = parts.front();
    const bool may_overlap = sweep_.activity.MayOverlapItself(first.view);
    std::vector<Part> together;
    std::vector<Part> rest;
    for (const Part& part : parts) {
      const bool joins = together.empty() || (!may_overlap && AreNeighbours(first.view, part.view));
      (joins ? together : rest).push_back(part);
    }
    if (together.size() == 1) {
      AddInto(Mirror(first.view), first.adjoint, may_overlap);
    } else {
      AddStencil(together);
    }
    parts = std::move(rest);
  }
}

void Adjoints::FlushToShadow(Pending& pending) {
  AddParts(pending);
  Value* whole = std::exchange(pending.whole, nullptr);
  if (whole == nullptr) return;
  if (!pending.root->is_array()) return sweep_.cells.Add(pending.root, whole);
  AddInto(MemoryOf(pending.root), whole, sweep_.activity.MayOverlapItself(pending.root));
}

void Adjoints::FlushToShadow(const Value* array) {
  for (size_t i = 0; i < pending_.size(); ++i) {
    if (&sweep_.activity.FamilyOf(pending_[i].root) == &sweep_.activity.FamilyOf(array))
      FlushToShadow(pending_[i]);
  }
}

void Adjoints::FlushWrittenToShadow() {
  for (size_t i = 0; i < pending_.size(); ++i) {
    const Activity::Family& family = sweep_.activity.FamilyOf(pending_[i].root);
    if (family.is_joined || !family.writes.empty()) FlushToShadow(pending_[i]);
  }
}

Value* Adjoints::Take(Value* value) {
  Pending& pending = PendingFor(value);
  if (!value->is_array())
    return writer_.Add(std::exchange(pending.whole, nullptr),
                       sweep_.cells.Has(value) ? sweep_.cells.Take(value) : nullptr);
  const Activity::Family& family = sweep_.activity.FamilyOf(value);
  // An alias of the array may still have pending contributions.
  for (size_t i = 0; family.is_joined && i < pending_.size(); ++i) {
    if (&pending_[i] != &pending && &sweep_.activity.FamilyOf(pending_[i].root) == &family)
      FlushToShadow(pending_[i]);
  }
  AddParts(pending);
  Value* stored = family.is_confined ? pending.memory : MemoryOf(value);
  return writer_.Add(stored, std::exchange(pending.whole, nullptr));
}

void Adjoints::Finish(const Node* end) {
  for (size_t i = 0; i < pending_.size(); ++i) FlushToShadow(pending_[i]);
  primal.Finish(end);
}

}  // namespace stillframe::ir
