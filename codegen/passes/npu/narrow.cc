#include "codegen/passes/npu/narrow.h"
#include "codegen/analysis/aliases.h"

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "codegen/analysis/ranges.h"
#include "codegen/ir/arrays.h"
#include "codegen/passes/npu/placement.h"

namespace stillframe::ir {
namespace {

class Narrower {
 public:
  explicit Narrower(Graph& graph) : builder_(&graph) {
    Walk(*graph.body(), [this](const Node* node) {
      const bool only_reads = node->op != Op::kAssign && !HasEffect(node->op);
      for (size_t i = 0; i < node->operands.size(); ++i) {
        const Value* operand = node->operands[i];
        if (!operand->is_array()) continue;
        if (!only_reads && (node->op != Op::kAssign || i == 0)) may_change_.insert(RootOf(operand));
        // An array whose only reader is a map is likely to fuse, so it is not worth narrowing.
        uses_[operand] += node->IsMap() ? 1 : 2;
      }
    });
  }

  void Run(Region& region) {
    for (Node* node : std::exchange(region.nodes, {})) {
      for (Region* inner : node->regions) Run(*inner);
      builder_.SetRegion(&region);
      if (node->IsMap() && IsInteger(node->result()->dtype()) &&
          !may_change_.contains(node->result()))
        Narrow(*node);
      region.Append(node);
    }
  }

 private:
  Interval RangeOfOperand(const Value* operand) const {
    if (!operand->is_array()) return operand->range;
    const Value* array = RootOf(operand);
    const auto known = ranges_.find(array);
    return known != ranges_.end() && array->dtype() == operand->dtype()
               ? known->second
               : Interval::Of(operand->dtype());
  }

  void Narrow(Node& map) {
    const Type type = map.result()->type;
    if (LikelyUnit(map) != Unit::kVector || map.op == Op::kCount) return;
    absl::InlinedVector<Interval, 3> operands;
    for (const Value* operand : map.operands) operands.push_back(RangeOfOperand(operand));
    const Interval range = ranges_[map.result()] =
        map.op == Op::kGather ? operands[0] : RangeOfIntegers(map.op, operands, type.dtype);
    const DType narrow = NarrowestHolding(range);
    if (SizeOf(narrow) >= SizeOf(type.dtype) || Widens(map) || uses_[map.result()] < 2) return;
    builder_.SetLocation(map.location);
    const auto make = [&](Op op, const Values& from, DType dtype) {
      return Map(builder_, op, from, dtype, type.shape, type.layout.order, map.exit);
    };
    Value* wide = make(map.op, map.operands, type.dtype);
    wide->node->attributes = map.attributes;
    wide->node->label = std::exchange(map.label, {});
    wide->node->is_quiet = map.is_quiet;
    map.Become(Op::kCast, {make(Op::kCast, {wide}, narrow)});
    map.operands[0]->range = range;
  }

  Builder builder_;
  absl::flat_hash_set<const Value*> may_change_;
  absl::flat_hash_map<const Value*, int> uses_;
  absl::flat_hash_map<const Value*, Interval> ranges_;
};

}  // namespace

void NarrowIntegers(Graph& graph) { Narrower(graph).Run(*graph.body()); }

}  // namespace stillframe::ir
