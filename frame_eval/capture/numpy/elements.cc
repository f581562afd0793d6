#include "frame_eval/capture/numpy/elements.h"

#include <algorithm>

#include "runtime/tuning.h"

namespace stillframe::capture::numpy {
namespace {

bool IsCheapMap(const ir::Node& node) {
  const DType dtype = node.result()->dtype();
  const auto is_plain = [](const Value* value) { return !IsHalfOrComplex(value->dtype()); };
  if (!is_plain(node.result()) || !std::ranges::all_of(node.operands, is_plain)) return false;
  if (node.op == Op::kGather) return true;
  const bool is_silent = PossibleErrors(node.op, node.operands.back()->dtype(), dtype) == 0;
  return (IsUfunc(node.op) || node.op == Op::kSelect || node.op == Op::kCast) &&
         Info(node.op).cost <= Info(Op::kDivide).cost &&
         (is_silent || (IsFloat(dtype) && node.op != Op::kCast && !node.is_quiet));
}

}  // namespace

Elements::Elements(const Nd& array, absl::FunctionRef<Nd(const Nd&)> prepare) : array_(array) {
  Context& context = array.context();
  std::vector<ir::Node*> computed;
  Values read;
  const bool pays = !context.policy.needs_virtual_objects && context.policy.has_fast_gather &&
                    array.rank() > 0 && CollectExpression(array.value(), computed, read) &&
                    std::ranges::count(computed, Op::kGather, &ir::Node::op) > 0;
  if (!pays) {
    array_ = prepare(array);
    return;
  }
  for (ir::Node* node : computed) node->is_repeated = true;
  for (Value* value : read) read_[value] = prepare(Nd(context, value)).AsArray().value();
}

// Sorts the expression into the nodes to compute for each element and the arrays to read from
// memory. Returns false if there are too many nodes.
bool Elements::CollectExpression(Value* value, std::vector<ir::Node*>& computed,
                                 Values& read) const {
  if (!value->is_array()) return true;
  ir::Node* node = value->node;
  const Value* source = value;
  while (source->node != nullptr && source->node->op == Op::kView)
    source = source->node->operands[0];
  if (source->node == nullptr || !source->node->IsMap() || !IsCheapMap(*source->node) ||
      !array_.context().deopt_points.IsAboutToDie(source)) {
    read.push_back(value);
    return true;
  }
  computed.push_back(node);
  if (node->op == Op::kGather) read.push_back(node->operands[0]);
  return computed.size() <= tuning::kMostStepsPerScatteredElement &&
         std::all_of(node->operands.begin() + (node->op == Op::kGather ? 1 : 0),
                     node->operands.end(),
                     [&](Value* operand) { return CollectExpression(operand, computed, read); });
}

Value* Elements::Get(const Values& position) const {
  return are_computed() ? Compute(array_.value(), position)
                        : array_.Get(array_.rank() > 0 ? position : Values{});
}

Value* Elements::Compute(Value* value, const Values& position) const {
  ir::Builder& builder = array_.builder();
  if (!value->is_array()) return value;
  if (const auto read = read_.find(value); read != read_.end())
    return ir::GetElement(builder, read->second, position);
  const ir::Node& node = *value->node;
  if (node.op == Op::kView) {
    const ir::ViewMap map = ir::ViewMap::Of(node);
    Values inside = map.offsets;
    for (size_t axis = 0; axis < map.axes.size(); ++axis) {
      const auto& [source_axis, step, extent] = map.axes[axis];
      if (source_axis == ir::ViewMap::kNewAxis || extent->Is(1)) continue;
      inside[source_axis] =
          builder.Add(inside[source_axis], builder.Multiply(step, position[axis]));
    }
    return Compute(node.operands[0], inside);
  }
  Values operands;
  if (node.op == Op::kGather) {
    const auto* index = node.operands.begin() + 1;
    for (const int axis : node.Get<ir::GatherAttributes>().axes)
      operands.push_back(axis != ir::kIndexed ? position[axis] : Compute(*index++, position));
    return Compute(node.operands[0], operands);
  }
  for (Value* operand : node.operands) operands.push_back(Compute(operand, position));
  if (node.op == Op::kCast) return builder.Cast(operands[0], value->dtype());
  Value* result = builder.Apply(node.op, operands);
  if (const uint32_t errors = PossibleErrors(node.op, operands.back()->dtype(), value->dtype())) {
    const int location = builder.location();
    builder.SetLocation(node.location);
    array_.context().deopt.ReportResult(
        node.op, {operands.front(), operands.back(), result},
        node.label.empty() ? std::string(Info(node.op).name) : node.label, errors);
    builder.graph().error_sites.back().is_per_element = true;
    builder.SetLocation(location);
  }
  return result;
}

}  // namespace stillframe::capture::numpy
