#include "codegen/transforms/autodiff/reverse_control.h"

#include <algorithm>
#include <ranges>

#include "codegen/analysis/counted_loop.h"
#include "codegen/ir/editing.h"
#include "codegen/ir/element_loops.h"
#include "codegen/transforms/autodiff/checkpoints.h"
#include "codegen/transforms/autodiff/reverse_node.h"

namespace stillframe::ir {
namespace {

// The number that the entry into a loop pushes, at which the reversed loop stops.
constexpr int64_t kEntryOfLoop = -1;

class ControlReverser {
 public:
  explicit ControlReverser(Sweep& sweep)
      : sweep_(sweep), writer_(sweep.writer), builder_(writer_.builder) {}

  void Run(Adjoints& adjoints, const std::vector<Node*>& nodes) {
    for (Node* node : nodes) Number(*node);
    for (Node* node : std::views::reverse(nodes)) {
      if (node->op != Op::kBlock) {
        ReverseNode(sweep_, adjoints, *node);
      } else if (sweep_.activity.IsActive(*node)) {
        adjoints.FlushWrittenToShadow();
        for (Value* result : node->results) {
          if (Value* adjoint = result->is_array() ? nullptr : adjoints.Take(result))
            sweep_.cells.Add(result, adjoint);
        }
        Enter(*node, Arrival(*node));
      }
    }
  }

 private:
  struct Range {
    int64_t begin;
    int64_t end;
  };

  void Number(Node& node) {
    const int64_t begin = count_;
    if (node.target != nullptr) {
      arrivals_[node.target].push_back(&node);
      ++count_;
    }
    for (const Region* region : node.regions) {
      for (Node* inner : region->nodes) Number(*inner);
      ends_[region] = count_;
    }
    ranges_[&node] = {begin, count_};
  }

  Value* PopNumber() {
    return builder_.graph().AddResult(writer_.Pop(), Type::Scalar(DType::kInt64));
  }

  void PushNumber(const Node& before, int64_t number) {
    InsertBefore(builder_, before, [&] { writer_.Push({builder_.Int(number)}); });
  }

  // Returns the number of the jump that ended the block, and pops it if it is not known statically.
  Value* Arrival(const Node& block) {
    const std::vector<Node*>& jumps = arrivals_[&block];
    if (!sweep_.activity.IsActive(block) || jumps.size() == 1)
      return builder_.Int(ranges_[jumps[0]].begin);
    return PopNumber();
  }

  void Enter(const Node& block, Value* jump) {
    if (!sweep_.activity.IsActive(block)) return;
    Reverse(*block.regions[0], jump);
    if (arrivals_[&block].size() == 1) return;
    for (const Node* arrival : arrivals_[&block]) PushNumber(*arrival, ranges_[arrival].begin);
  }

  Value* EmitIf(Value* condition, absl::FunctionRef<Value*()> body, Value* otherwise) {
    if (condition->is_constant()) return condition->Is(1) ? body() : otherwise;
    return Branch(
        builder_, condition, [&] { return Values{body()}; }, [&] { return Values{otherwise}; })[0];
  }

  // `nodes` are straight-line code, followed by the block or the terminator that ends it.
  void ReverseSegment(absl::Span<Node* const> nodes) {
    const Node& end = *nodes.back();
    writer_.Fence();
    Adjoints adjoints(sweep_);
    if (const Node* label = end.op == Op::kLoop ? &end : end.target) {
      // All the adjoints are taken first, since a jump may pass one parameter on as another.
      Values taken;
      for (const Value* received : Received(*label))
        taken.push_back(!received->is_array() && sweep_.activity.IsActive(received)
                            ? sweep_.cells.Take(received)
                            : nullptr);
      for (size_t i = 0; i < taken.size(); ++i) adjoints.Add(end.operands[i], taken[i]);
    }
    for (const Node* node : std::views::reverse(nodes.first(nodes.size() - 1)))
      ReverseNode(sweep_, adjoints, *node);
    adjoints.Finish(&end);
    writer_.Fence();
  }

  void ReverseBranch(const Node& branch, Value* jump) {
    const int64_t middle = ends_[branch.regions[0]];
    const auto [begin, end] = ranges_[&branch];
    const auto side = [&](int index) {
      const auto is_active = [this](const Node* node) { return sweep_.activity.IsActive(*node); };
      if (std::ranges::any_of(branch.regions[index]->nodes, is_active))
        Reverse(*branch.regions[index], jump);
      return Values{};
    };
    if (middle == begin || middle == end) {
      side(middle == begin ? 1 : 0);
    } else {
      Branch(
          builder_, builder_.Less(jump, builder_.Int(middle)), [&] { return side(0); },
          [&] { return side(1); });
    }
  }

  void ReverseLoop(Node& loop, Value* jump) {
    const std::vector<Node*> repeats = arrivals_[&loop];
    if (repeats.empty()) return Reverse(*loop.regions[0], jump);
    const Node* poll = loop.regions[0]->nodes[0];
    ++depth_;
    While(
        builder_, {jump},
        [&](const Values& last) {
          if (poll->op == Op::kPoll) builder_.Append(Op::kPoll, {})->exit = poll->exit;
          return builder_.Not(builder_.Equal(last[0], builder_.Int(kEntryOfLoop)));
        },
        [&](const Values& last) {
          Reverse(*loop.regions[0], last[0]);
          for (const Node* repeat : repeats) PushNumber(*repeat, ranges_[repeat].begin);
          Value* earlier = PopNumber();
          const bool has_checkpoints =
              writer_.request.uses_checkpoints && SuitsCheckpoints(sweep_, loop, depth_);
          return Values{has_checkpoints ? AddCheckpoints(sweep_, loop, earlier) : earlier};
        });
    --depth_;
  }

  void Reverse(const Region& region, Value* jump) {
    const std::vector<Node*> nodes = region.nodes;
    Node& last = *nodes.back();
    // A jump out of a block may have skipped all the nodes after that block.
    const auto is_left = [](const Node* node) {
      return node->op == Op::kBlock && !IsClosed(*node);
    };
    const auto first_left = std::ranges::find_if(nodes, is_left);
    const auto has_reached = [&](auto place, int64_t number) {
      return place > first_left ? builder_.LessEqual(builder_.Int(number), jump)
                                : builder_.Bool(true);
    };
    for (auto end = nodes.end() - 1;;) {
      auto begin = end;
      while (begin != nodes.begin() && begin[-1]->op != Op::kBlock) --begin;
      const Node* block = begin != nodes.begin() ? begin[-1] : nullptr;
      // If there is no jump at or after the segment's end, it can only have ended in an exit.
      const bool is_left_by_jump = ranges_[*end].begin < ends_[&region];
      const auto straight = [&] {
        const bool is_inside_active = *end == &last && sweep_.activity.IsActive(last);
        if (is_inside_active && last.op == Op::kIf) ReverseBranch(last, jump);
        if (is_inside_active && last.op == Op::kLoop) ReverseLoop(last, jump);
        ReverseSegment({&*begin, static_cast<size_t>(end - begin + 1)});
        if (is_inside_active && last.op == Op::kLoop && !arrivals_[&last].empty())
          PushNumber(last, kEntryOfLoop);
        return block != nullptr ? Arrival(*block) : jump;
      };
      Value* inside =
          is_left_by_jump ? EmitIf(has_reached(begin, ranges_[*end].begin), straight, jump) : jump;
      if (block == nullptr) return;
      end = begin - 1;
      EmitIf(
          has_reached(end, ranges_[block].begin),
          [&] {
            Enter(*block, inside);
            return jump;
          },
          jump);
    }
  }

  Sweep& sweep_;
  Writer& writer_;
  Builder& builder_;
  int64_t count_ = 0;
  int depth_ = 0;
  absl::flat_hash_map<const Node*, Range> ranges_;
  absl::flat_hash_map<const Region*, int64_t> ends_;
  absl::node_hash_map<const Node*, std::vector<Node*>> arrivals_;
};

}  // namespace

void ReverseSpan(Sweep& sweep, Adjoints& adjoints, const std::vector<Node*>& nodes) {
  ControlReverser(sweep).Run(adjoints, nodes);
}

}  // namespace stillframe::ir
