#include "codegen/passes/loops/vectorize.h"

#include <algorithm>
#include <cmath>

#include "codegen/passes/loops/independence.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

bool HasVectorForm(const Node& node) {
  const auto fits = [](const Value* value) {
    return !IsComplex(value->dtype()) && value->dtype() != DType::kFloat16;
  };
  if (!std::ranges::all_of(node.operands, fits) || !std::ranges::all_of(node.results, fits))
    return false;
  if (node.op == Op::kView || node.op == Op::kGetElement || node.op == Op::kSetElement) return true;
  return node.op != Op::kHost && node.op != Op::kCheckNoWarning &&
         std::ranges::none_of(node.operands, &Value::is_array) &&
         std::ranges::none_of(node.results, &Value::is_array);
}

class Vectorizer {
 public:
  Vectorizer(const CountedLoop& counted, const std::vector<Access>& accesses)
      : counted_(counted), accesses_(accesses) {
    counted.WalkIteration([this](Node* node) {
      nodes_.push_back(node);
      if (node->op == Op::kContinue && node != counted_.next) inner_loops_.insert(node->target);
    });
  }

  std::optional<Vectorization> Run(const char*& why_not) {
    const auto refuse = [&](const char* reason) {
      why_not = reason;
      return std::nullopt;
    };
    if (nodes_.size() > tuning::kMostVectorNodes) return refuse("its body is too large");
    if (!std::ranges::all_of(nodes_, [](const Node* node) { return HasVectorForm(*node); }))
      return refuse("it works on whole arrays, complex numbers or float16");
    int sums = 0;
    for (int i = 0; i < std::ssize(counted_.steps); ++i) {
      if (counted_.steps[i].has_value()) continue;
      const Carry carry = CarryOf(counted_, i);
      if (carry == Carry::kOther || counted_.parameters()[i]->dtype() == DType::kFloat16 ||
          IsComplex(counted_.parameters()[i]->dtype()))
        return refuse("each iteration needs a variable from the one before");
      sums += carry == Carry::kSum ? 1 : 0;
      if (carry == Carry::kSum && IsFloat(counted_.parameters()[i]->dtype()))
        result_.cost += tuning::kCostOfTermInOrder;
    }
    if (!FindCells()) {
      if (sums != 0 || !CannotGiveUp())
        return refuse("it writes several elements, and might have to stop in between");
      result_.cells.clear();
      result_.plan.stores_at_once = true;
    }
    const LaneAnalysis lanes(counted_);
    for (const Node* node : nodes_) {
      double cost = CostOf(*node, lanes);
      for (const Node* loop : LoopsAround(*node))
        cost *=
            tuning::kUsualInnerIterations * (lanes.IsSplit(loop) ? tuning::kCostOfWaitingLanes : 1);
      result_.cost += cost;
    }
    const auto is_long = [](const Node* node) {
      return !Info(node->op).library.empty() && IsFloat(node->result()->dtype());
    };
    if (!inner_loops_.empty() && nodes_.size() <= tuning::kMostNodesSideBySide &&
        std::ranges::none_of(nodes_, is_long)) {
      const auto is_split = [&](const Node* loop) { return lanes.IsSplit(loop); };
      result_.plan.vectors = std::ranges::any_of(inner_loops_, is_split) || is_scattered_ ? 2 : 4;
    }
    return std::move(result_);
  }

 private:
  std::vector<const Node*> LoopsAround(const Node& node) const {
    std::vector<const Node*> loops;
    for (const Node* holder = node.parent->parent; holder != counted_.loop;
         holder = holder->parent->parent) {
      if (inner_loops_.contains(holder)) loops.push_back(holder);
    }
    return loops;
  }

  bool IsInIteration(const Access& access) const {
    return std::ranges::count(nodes_, access.node) != 0;
  }

  // Gives each written element a cell, so that its store can wait for the end of the iteration.
  // Returns false if it is unknown whether some access refers to a cell's element.
  bool FindCells() {
    std::vector<const Access*> cells;
    for (const Access& access : accesses_) {
      if (!access.is_write || !IsInIteration(access)) continue;
      if (!access.SameElementAs(access)) return false;
      if (std::ranges::none_of(cells,
                               [&](const Access* cell) { return cell->SameElementAs(access); }))
        cells.push_back(&access);
    }
    for (const Access& access : accesses_) {
      for (int number = 0; number < std::ssize(cells) && IsInIteration(access); ++number) {
        const Access& cell = *cells[number];
        const bool is_read_first =
            !access.is_write && &access < &cell && LoopsAround(*access.node).empty();
        if (is_read_first) continue;
        if (cell.SameElementAs(access)) {
          result_.cells.emplace_back(access.node, number);
        } else if (!AreDistinct(cell, access)) {
          return false;
        }
      }
    }
    return true;
  }

  // Whether the vector never has to fall back to scalar code after its first store. An inner loop
  // then cannot poll either, so its length must be limited by an axis of an array.
  bool CannotGiveUp() const {
    bool has_stored = false;
    for (Node* node : nodes_) {
      const size_t depth = LoopsAround(*node).size();
      const bool leaves =
          node->op == Op::kIf && node != counted_.test &&
          (counted_.Leaves(*node->regions[0]) || counted_.Leaves(*node->regions[1]));
      const bool jumps_out =
          node->target != nullptr && !Encloses(counted_.loop->regions[0], node->target->regions[0]);
      const bool gives_up = leaves || jumps_out || node->op == Op::kCheck ||
                            node->op == Op::kExit || WrappedIndex(*node) != nullptr;
      if ((gives_up && (has_stored || depth > 0)) || depth > 1) return false;
      has_stored |= node->op == Op::kSetElement;
      if (inner_loops_.contains(node) && !WalksAnAxis(node)) return false;
    }
    return true;
  }

  static bool WalksAnAxis(Node* loop) {
    const std::optional<CountedLoop> inner = CountedLoop::Of(loop);
    if (!inner.has_value()) return false;
    const LaneAnalysis lanes(*inner);
    return std::ranges::any_of(inner->body()->nodes, [&](const Node* node) {
      return (node->op == Op::kGetElement || node->op == Op::kSetElement) &&
             std::any_of(node->operands.begin() + 1,
                         node->operands.begin() + 1 + node->operands[0]->type.rank(),
                         [&](const Value* index) { return lanes.Of(index) == Spread::kLinear; });
    });
  }

  // Whether neighbouring lanes access neighbouring elements, as far as is known at compile time.
  bool IsConsecutive(const Node& node, const LaneAnalysis& lanes) const {
    const Value* array = node.operands[0];
    const Layout& layout = array->type.layout;
    if (lanes.Of(array) != Spread::kUniform || layout.order.empty() ||
        layout.packing == Packing::kStrided)
      return false;
    for (int axis = 0; axis < array->type.rank(); ++axis) {
      if (lanes.Of(node.operands[1 + axis]) !=
          (axis == layout.order.back() ? Spread::kLinear : Spread::kUniform))
        return false;
    }
    const auto access = std::ranges::find(accesses_, &node, &Access::node);
    return std::ranges::none_of(access->indices, [](const auto& index) {
      return index.has_value() && std::abs(index->slope) > 1;
    });
  }

  double CostOf(const Node& node, const LaneAnalysis& lanes) {
    const auto is_uniform = [&](const Value* value) { return lanes.Of(value) == Spread::kUniform; };
    const double scalar = ScalarCost(node);
    if (std::ranges::all_of(node.operands, is_uniform)) return scalar / tuning::kUsualLanes;
    if (node.op == Op::kGetElement || node.op == Op::kSetElement) {
      if (IsConsecutive(node, lanes)) return 1.5 * scalar / tuning::kUsualLanes;
      is_scattered_ = true;
      return tuning::kCostOfScatteredLane;
    }
    const bool divides =
        (node.op == Op::kFloorDivide || node.op == Op::kRemainder || node.op == Op::kFmod) &&
        !IsFloat(node.result()->dtype());
    if (divides || (node.op == Op::kCallMath && !node.IsSimplePower()) ||
        node.op == Op::kPowerWraps)
      return scalar + 2;
    return 1.5 * scalar / tuning::kUsualLanes;
  }

  const CountedLoop& counted_;
  const std::vector<Access>& accesses_;
  std::vector<Node*> nodes_;
  absl::flat_hash_set<const Node*> inner_loops_;
  bool is_scattered_ = false;
  Vectorization result_;
};

}  // namespace

double ScalarCost(const Node& node) {
  if (node.IsSimplePower()) return tuning::kCostOfCallInLane / 4.0;
  if (node.op == Op::kCallMath || node.op == Op::kPowerWraps) return tuning::kCostOfCallInLane;
  if (node.op == Op::kAssume || node.op == Op::kBlock || node.op == Op::kBreak ||
      node.op == Op::kView)
    return 0;
  if (node.op == Op::kGetElement || node.op == Op::kSetElement) return 1.5;
  if (!IsElementwise(node.op)) return 1;
  return IsFloat(node.result()->dtype()) ? Info(node.op).cost : std::min(Info(node.op).cost, 10);
}

std::optional<Vectorization> TryToVectorize(const CountedLoop& counted,
                                            const std::vector<Access>& accesses,
                                            const char*& why_not) {
  return Vectorizer(counted, accesses).Run(why_not);
}

}  // namespace stillframe::ir
