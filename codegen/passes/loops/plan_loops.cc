#include "codegen/passes/loops/plan_loops.h"

#include <algorithm>

#include "codegen/passes/loops/independence.h"
#include "codegen/passes/loops/vectorize.h"
#include "runtime/tuning.h"

namespace stillframe::ir {
namespace {

constexpr const char* kTooLarge = "its body is too large";
constexpr const char* kUsesHost =
    "it works on Python objects, draws random numbers or calls a library";
constexpr const char* kUsesTape = "a gradient keeps its iterations in order";
constexpr const char* kUncounted = "the number of its iterations is not known when it starts";
constexpr const char* kShort = "it has too few iterations";
constexpr const char* kPassesArrays = "one iteration passes an array on to the next";
constexpr const char* kDependent = "one iteration may touch what another writes";
constexpr const char* kNoGain = "vectors would gain too little";
constexpr const char* kCarries = "a variable passes between iterations, and must keep its order";
constexpr const char* kLeaves = "it can be left early";
constexpr const char* kNoOwnPart = "its iterations do not each write their own part of an array";
constexpr const char* kOuterHasIt = "a loop around it is";
constexpr const char* kTooDeep = "it does too little for a loop so deep in a nest";

class LoopPlanner {
 public:
  explicit LoopPlanner(Graph& graph) : graph_(graph) {}

  void Run() {
    Survey(*graph_.body());
    Mark(*graph_.body(), 0, /*may_be_parallel=*/true, /*may_vectorize=*/true);
  }

 private:
  struct Candidate {
    Value* iterations;
    Value* is_independent;
    std::optional<Vectorization> vectorization;
    Values parallel_operands;  // The operands of its `kParallelFor`, if it can have one.
    bool is_certain;
  };

  // Returns the cost of the region, with the best choice of vectors in it.
  double Survey(const Region& region) {
    double cost = 0;
    for (Node* node : std::vector(region.nodes)) {
      double inside = 0;
      for (const Region* inner : node->regions) inside += Survey(*inner);
      if (node->op == Op::kContinue) repeating_.insert(node->target);
      if (repeating_.contains(node))
        inside = tuning::kUsualInnerIterations * Consider(node, inside);
      cost += ScalarCost(*node) + inside;
    }
    return cost;
  }

  double Consider(Node* loop, double cost) {
    LoopVerdict& verdict = graph_.loop_verdicts[loop];
    const auto refuse = [&](const char* reason) {
      verdict = {reason, reason};
      return cost;
    };
    int nodes = 0;
    bool uses_host = false;
    bool uses_tape = false;
    Walk(*loop->regions[0], [&](const Node* node) {
      ++nodes;
      uses_host |= node->op == Op::kHost;
      uses_tape |= node->op == Op::kTape;
    });
    if (nodes > tuning::kMostNodesToPlan) return refuse(kTooLarge);
    if (uses_host) return refuse(kUsesHost);
    if (uses_tape) return refuse(kUsesTape);
    const std::optional<CountedLoop> counted = CountedLoop::Of(loop);
    if (!counted.has_value()) return refuse(kUncounted);
    Preheader before(graph_, *counted);
    if (before.iterations() == nullptr) return refuse(kUncounted);
    if (before.iterations()->range.high < tuning::kLeastIterationsToPlan) return refuse(kShort);
    const std::optional<std::vector<Access>> accesses = FindAccesses(*counted, before);
    if (!accesses.has_value()) return refuse(kPassesArrays);
    const std::optional<Independence> independence = RequireIndependence(*accesses, before);
    if (!independence.has_value()) return refuse(kDependent);
    Candidate& candidate =
        candidates_[loop] = {before.iterations(),
                             before.condition(),
                             TryToVectorize(*counted, *accesses, verdict.against_vectors),
                             {},
                             IsCertain(*counted)};
    before.Require(independence->has_neither);
    if (std::optional<Vectorization>& vectors = candidate.vectorization) {
      if (vectors->plan.stores_at_once) {
        candidate.is_independent = before.condition();
      } else {
        for (Node* read : independence->fixed_reads)
          vectors->cells.emplace_back(read, AccessAttributes::kWatched);
      }
      if (vectors->cost > tuning::kMostCostInVectors * cost) verdict.against_vectors = kNoGain;
      if (candidate.is_independent->Is(0)) verdict.against_vectors = kDependent;
      if (verdict.against_vectors != nullptr) vectors.reset();
    }
    verdict.against_threads = before.condition()->Is(0) ? kDependent : WhyNotParallel(*counted);
    if (verdict.against_threads == nullptr) {
      if (const std::optional<Values> views = ViewsOfWrites(*accesses, before);
          views.has_value() && !views->empty()) {
        candidate.parallel_operands = {before.iterations(), before.condition()};
        candidate.parallel_operands.insert(candidate.parallel_operands.end(), views->begin(),
                                           views->end());
      } else {
        verdict.against_threads = kNoOwnPart;
      }
    }
    return candidate.vectorization.has_value() ? candidate.vectorization->cost : cost;
  }

  // Leaving a parallel loop early undoes the round and runs it again in order. Only an error is
  // rare enough for that.
  static const char* WhyNotParallel(const CountedLoop& counted) {
    if (!std::ranges::all_of(counted.steps, &std::optional<int64_t>::has_value)) return kCarries;
    bool leaves = counted.BreaksOut();
    Walk(*counted.body(), [&](const Node* node) {
      leaves |= node->op == Op::kExit && node->exit->kind != ExitKind::kError;
    });
    return leaves ? kLeaves : nullptr;
  }

  // Whether no iteration can fail once the first has run, and all have inner loops of equal length.
  static bool IsCertain(const CountedLoop& counted) {
    bool is_certain = true;
    Walk(*counted.body(), [&](Node* node) {
      const bool is_first = node == counted.body()->nodes[0];
      if (node->op == Op::kCheck) is_certain &= is_first && !counted.Defines(node->operands[0]);
      if (node->op == Op::kLoop) {
        const std::optional<CountedLoop> inner = CountedLoop::Of(node);
        is_certain &= inner.has_value() && !inner->BreaksOut() &&
                      RunsOnEveryIteration(*node, counted) && IsFixed(inner->bound, counted) &&
                      IsFixed(node->operands[inner->counter], counted);
      }
      const bool only_reports =
          node->op == Op::kPoll || node->op == Op::kReportIf || node->op == Op::kReportResult;
      is_certain &= node->exit == nullptr || only_reports || node->op == Op::kCheck;
    });
    return is_certain &&
           std::ranges::count(counted.loop->regions[0]->nodes, Op::kCheck, &Node::op) == 0;
  }

  static bool IsFixed(const Value* value, const CountedLoop& counted) {
    if (!counted.Defines(value)) return true;
    const Node* node = value->node;
    return node != nullptr && IsPure(node->op) &&
           std::ranges::none_of(node->operands,
                                [&](const Value* operand) { return counted.Defines(operand); });
  }

  static bool RunsOnEveryIteration(const Node& node, const CountedLoop& counted) {
    for (Node* holder = node.parent->parent; holder != counted.test;
         holder = holder->parent->parent) {
      if (holder->op == Op::kIf && !CountedLoop::Of(holder->parent->parent).has_value())
        return false;
    }
    return true;
  }

  bool HasBulkWork(const Node& loop) const {
    bool found = false;
    Walk(*loop.regions[0], [&](const Node* node) {
      found |= repeating_.contains(node) || node->IsMap() || node->op == Op::kAssign ||
               node->op == Op::kReduce || node->op == Op::kMatmul || node->op == Op::kCallCoreLoop;
    });
    return found;
  }

  void Insert(Node& loop, Op op, Values operands, Attributes attributes) {
    Node* mark = graph_.NewNode(op);
    mark->operands = std::move(operands);
    mark->attributes = std::move(attributes);
    mark->location = loop.location;
    loop.parent->nodes.pop_back();
    loop.parent->Append(mark);
    loop.parent->Append(&loop);
  }

  void Mark(const Region& region, int depth, bool may_be_parallel, bool may_vectorize) {
    for (Node* node : std::vector(region.nodes)) {
      // Only the last node can be a loop.
      if (const auto found = candidates_.find(node); found != candidates_.end()) {
        Candidate& candidate = found->second;
        auto& [against_vectors, against_threads] = graph_.loop_verdicts[node];
        if (!may_vectorize) against_vectors = kOuterHasIt;
        if (!may_be_parallel) against_threads = kOuterHasIt;
        if (against_threads == nullptr && depth > tuning::kDeepestFlatParallelLoop &&
            !HasBulkWork(*node))
          against_threads = kTooDeep;
        if (against_threads == nullptr) {
          Insert(*node, Op::kParallelFor, candidate.parallel_operands,
                 ParallelForAttributes{candidate.is_certain});
          may_be_parallel = false;
        }
        if (may_vectorize && candidate.vectorization.has_value()) {
          candidate.vectorization->plan.regroups_sums = graph_.IsFastMath(node->location);
          Insert(*node, Op::kVectorize, {candidate.iterations, candidate.is_independent},
                 candidate.vectorization->plan);
          for (const auto& [access, cell] : candidate.vectorization->cells)
            access->attributes = AccessAttributes{cell};
          may_vectorize = false;
        }
      }
      for (const Region* inner : node->regions)
        Mark(*inner, depth + (repeating_.contains(node) ? 1 : 0), may_be_parallel, may_vectorize);
    }
  }

  Graph& graph_;
  absl::flat_hash_set<const Node*> repeating_;
  absl::flat_hash_map<const Node*, Candidate> candidates_;
};

}  // namespace

void PlanLoops(Graph& graph) { LoopPlanner(graph).Run(); }

}  // namespace stillframe::ir
