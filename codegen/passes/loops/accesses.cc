#include "codegen/passes/loops/accesses.h"

#include <algorithm>

#include "codegen/ir/arrays.h"

#include "codegen/analysis/aliases.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

// With larger numbers, an index could wrap round to the same element.
constexpr int64_t kLargestFactor = 1 << 20;
constexpr int64_t kLargestConstant = int64_t{1} << 40;

class AccessFinder {
 public:
  AccessFinder(const CountedLoop& counted, Preheader& before)
      : counted_(counted), before_(before) {}

  std::optional<std::vector<Access>> Run() {
    Walk(*counted_.body(), [this](Node* node) { Visit(*node); });
    if (!is_known_) return std::nullopt;
    return std::move(accesses_);
  }

 private:
  static void AddTerm(Linear& sum, Value* value, int64_t factor) {
    auto* same = std::ranges::find(sum.terms, value, &Linear::Term::value);
    if (same == sum.terms.end()) same = &sum.terms.emplace_back(Linear::Term{value, 0});
    same->factor += factor;
    if (same->factor == 0) sum.terms.erase(same);
  }

  bool Add(Linear& sum, Value* value, Int128 wide_factor) {
    if (--parts_left_ < 0 || wide_factor < -kLargestFactor || wide_factor > kLargestFactor)
      return false;
    const auto factor = static_cast<int64_t>(wide_factor);
    if (value->is_constant()) {
      const Int128 total = sum.constant + (wide_factor * value->bits);
      sum.constant = static_cast<int64_t>(total);
      return total > -kLargestConstant && total < kLargestConstant;
    }
    if (value->region == counted_.loop->regions[0]) {
      const std::optional<int64_t> step =
          counted_.steps[std::ranges::find(counted_.parameters(), value) -
                         counted_.parameters().begin()];
      sum.slope += factor * step.value_or(0);
      if (step.has_value()) AddTerm(sum, value, factor);
      return step.has_value();
    }
    if (const Node* node = value->node; node != nullptr && !node->operands.empty()) {
      Value* first = node->operands.front();
      Value* last = node->operands.back();
      if (node->op == Op::kAssume) return Add(sum, first, factor);
      if (node->op == Op::kAdd || node->op == Op::kSubtract)
        return Add(sum, first, factor) && Add(sum, last, node->op == Op::kAdd ? factor : -factor);
      if (node->op == Op::kMultiply && last->is_constant())
        return Add(sum, first, wide_factor * last->bits);
      if (WrappedIndex(*node) != nullptr && before_.Invariant(value) == nullptr) {
        sum.wrapped.push_back(last);
        return Add(sum, last, factor);
      }
    }
    Value* invariant = before_.Invariant(value);
    if (invariant != nullptr && invariant->is_constant()) return Add(sum, invariant, factor);
    if (invariant != nullptr) AddTerm(sum, invariant, factor);
    return invariant != nullptr;
  }

  // An index as a sum of values times factors, while it is being translated through views.
  using Parts = std::optional<std::vector<std::pair<Value*, Int128>>>;

  static std::vector<Parts> ThroughView(const Node& view, const std::vector<Parts>& indices) {
    std::vector<Parts> source(view.operands[0]->type.rank());
    if (view.op != Op::kView) return source;
    const ViewMap map = ViewMap::Of(view);
    for (size_t axis = 0; axis < source.size(); ++axis) source[axis] = {{{map.offsets[axis], 1}}};
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const auto& [source_axis, step, extent] = map.axes[axis];
      if (source_axis == ViewMap::kNewAxis || extent->Is(1)) continue;
      Parts& sum = source[source_axis];
      if (!indices[axis].has_value() || !step->is_constant() ||
          !step->range.Within({-kLargestFactor, kLargestFactor}))
        sum.reset();
      for (size_t i = 0; sum.has_value() && i < indices[axis]->size(); ++i) {
        const auto [value, factor] = (*indices[axis])[i];
        sum->emplace_back(
            value, std::clamp<Int128>(factor * step->bits, -kLargestConstant, kLargestConstant));
      }
    }
    return source;
  }

  void Note(Node& node, Value* array, bool is_write) {
    std::vector<Parts> indices(array->type.rank());
    if (node.op == Op::kGetElement || node.op == Op::kSetElement) {
      for (size_t axis = 0; axis < indices.size(); ++axis)
        indices[axis] = {{{node.operands[1 + axis], 1}}};
    }
    // A reshaped or restrided view from before the loop counts as an array in its own right.
    while (array->node != nullptr &&
           (array->node->op == Op::kView || (IsView(array->node->op) && counted_.Defines(array)))) {
      indices = ThroughView(*array->node, indices);
      array = array->node->operands[0];
    }
    if (array->region == counted_.loop->regions[0]) is_known_ = false;
    if (counted_.Defines(array)) return;
    // An outer array that passes through a jump could later be mistaken for the iteration's own.
    if (node.op == Op::kLoop || node.target != nullptr) is_known_ = false;
    Access& access = accesses_.emplace_back(Access{&node, array, is_write, {}});
    for (const Parts& parts : indices) {
      Linear sum;
      parts_left_ = tuning::kMostTermsOfIndex;
      const auto adds = [&](const auto& part) { return Add(sum, part.first, part.second); };
      const bool is_linear = parts.has_value() && std::ranges::all_of(*parts, adds);
      access.indices.push_back(is_linear ? std::optional(sum) : std::nullopt);
    }
  }

  void Visit(Node& node) {
    if (node.op == Op::kHost || WritesOf(node) == Writes::kAnything || node.op == Op::kShadow ||
        node.CallsForeignLoop())
      is_known_ = false;
    if (!is_known_ || IsView(node.op) || node.op == Op::kStride || node.op == Op::kOverlaps) return;
    if (node.target != nullptr && !Encloses(counted_.loop->regions[0], node.target->regions[0]))
      return;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (!node.operands[i]->is_array()) continue;
      Note(node, node.operands[i], i == 0 && WritesOf(node) == Writes::kFirstOperand);
    }
  }

  const CountedLoop& counted_;
  Preheader& before_;
  std::vector<Access> accesses_;
  int parts_left_ = 0;
  bool is_known_ = true;
};

}  // namespace

bool Linear::HasTermsOf(const Linear& other) const {
  return std::ranges::is_permutation(terms, other.terms);
}

bool Access::SameElementAs(const Access& other) const {
  return array == other.array &&
         std::ranges::equal(indices, other.indices, [](const auto& own, const auto& others) {
           return own.has_value() && others.has_value() && own->SameAs(*others);
         });
}

std::optional<std::vector<Access>> FindAccesses(const CountedLoop& counted, Preheader& before) {
  return AccessFinder(counted, before).Run();
}

}  // namespace stillframe::ir
