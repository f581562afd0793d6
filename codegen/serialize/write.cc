#include "codegen/serialize/write.h"

#include <algorithm>
#include <cmath>

#include "codegen/ir/arrays.h"
#include "codegen/ir/editing.h"
#include "codegen/passes/dead_code.h"
#include "codegen/passes/loops/constant_parameters.h"
#include "codegen/serialize/returns.h"
#include "codegen/serialize/vocabulary.h"
#include "codegen/serialize/written.h"
#include "codegen/transforms/autodiff/activity.h"
#include "codegen/transforms/autodiff/partials.h"

namespace stillframe::serialize {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;
using runtime::NameOf;

Json Constant(const Value& value) {
  if (value.dtype() == DType::kInt64) return value.bits;
  if (value.dtype() == DType::kBool) return value.Is(1);
  Json number =
      IsUnsigned(value.dtype()) ? Json(static_cast<uint64_t>(value.bits)) : Json(value.bits);
  if (IsFloat(value.dtype()))
    number = std::isfinite(value.AsDouble()) ? Json(value.AsDouble())
                                             : Json(std::to_string(value.AsDouble()));
  return Json::array({NameOf(value.dtype()), number});
}

bool OnlyFails(const ir::Region& region) {
  return region.nodes.size() == 1 && region.nodes[0]->op == Op::kExit &&
         region.nodes[0]->exit->kind != ir::ExitKind::kReturn;
}

// Drops the snapshots' values and the reports, since a package neither deoptimises nor warns.
void Strip(ir::Graph& graph) {
  std::vector<ir::Region*> regions = {graph.body()};
  Walk(*graph.body(), [&](const Node* node) {
    regions.insert(regions.end(), node->regions.begin(), node->regions.end());
    if (node->exit != nullptr && node->exit->kind != ir::ExitKind::kReturn)
      node->exit->snapshot->values.clear();
  });
  for (ir::Region* region : regions) {
    std::vector<Node*> nodes = region->nodes;
    std::erase_if(nodes, [](const Node* node) {
      return node->op == Op::kReportIf || node->op == Op::kReportResult;
    });
    region->SetNodes(nodes);
  }
  ReplaceConstantParameters(graph);
  RemoveDeadCode(graph);
}

// Refuses a graph whose writes could reveal that we made a copy where NumPy may make a view.
void RefuseWritesToMaybeViews(ir::Graph& graph) {
  const ir::Activity activity({graph.body(), 0}, {}, graph.Constant(DType::kInt64, 0));
  try {
    Walk(*graph.body(), [&](const Node* node) { activity.RequireUnchangedIfMaybeView(*node); });
  } catch (const ir::NoDerivative& lack) {
    throw Unportable{lack.location, lack.cause.Message(), lack.cause.Remedy()};
  }
}

// A branch that only fails becomes a check, which keeps the rest from being nested.
void Flatten(ir::Builder& builder, ir::Region& region) {
  for (size_t i = 0; i < region.nodes.size(); ++i) {
    Node* node = region.nodes[i];
    const int failing = node->op != Op::kIf            ? -1
                        : OnlyFails(*node->regions[0]) ? 0
                        : OnlyFails(*node->regions[1]) ? 1
                                                       : -1;
    if (failing < 0) {
      for (ir::Region* inner : node->regions) Flatten(builder, *inner);
      continue;
    }
    region.nodes.pop_back();
    builder.SetRegion(&region);
    builder.SetLocation(node->regions[failing]->nodes[0]->location);
    builder.Check(failing == 0 ? builder.Not(node->operands[0]) : node->operands[0],
                  node->regions[failing]->nodes[0]->exit);
    for (Node* next : node->regions[1 - failing]->nodes) region.Append(next);
  }
}

class GraphWriter {
 public:
  GraphWriter(const ir::Graph& graph, const Description& description)
      : graph_(graph), description_(description) {}

  Json Run(const Json& tree) {
    const auto written = WrittenArrays(*graph_.body());
    Json inputs = Json::array();
    for (const auto& [value, parameter] : description_.inputs) {
      Json input = Declare(value);
      input.erase("packing");
      if (!parameter.empty()) input["parameter"] = parameter;
      if (written.contains(value)) input["written"] = true;
      if (!parameter.empty() && !is_used_.contains(value)) continue;
      inputs.push_back(std::move(input));
    }
    Json nodes = Nodes(*graph_.body(), nullptr);
    const std::vector<Value*>& outputs = graph_.body()->nodes.back()->exit->snapshot->values;
    return {{"format", runtime::kPackageFormat},
            {"inputs", inputs},
            {"nodes", nodes},
            {"outputs", Operands(outputs)},
            {"result", tree}};
  }

 private:
  absl::flat_hash_set<const Value*> Used() const {
    absl::flat_hash_set<const Value*> used;
    Walk(*graph_.body(), [&](const Node* node) {
      ForEachUse(*node, [&](const Value* value) { used.insert(value); });
    });
    return used;
  }

  std::string Named(const void* value) {
    return "v" + std::to_string(numbers_.emplace(value, numbers_.size()).first->second);
  }

  Json Operand(const Value* value) {
    return value->is_constant() ? Constant(*value) : Json(Named(value));
  }

  Json Operands(absl::Span<Value* const> values) {
    Json list = Json::array();
    for (const Value* value : values) list.push_back(Operand(value));
    return list;
  }

  Json Declare(const Value* value) {
    Json entry = {{"name", Named(value)}, {"dtype", NameOf(value->dtype())}};
    if (!value->is_array()) return entry;
    entry["shape"] = Operands(value->type.shape);
    entry["order"] = value->type.layout.order;
    if (value->type.layout.packing != ir::Packing::kContiguous)
      entry["packing"] = kPackings[static_cast<int>(value->type.layout.packing)];
    return entry;
  }

  Json Nodes(const ir::Region& region, const ir::Snapshot* snapshot) {
    Json list = Json::array();
    for (const Node* node : region.nodes) {
      if (node->op == Op::kExit && node->exit->kind == ir::ExitKind::kReturn) break;
      const ir::Snapshot* before = snapshot;
      if (node->exit != nullptr) snapshot = node->exit->snapshot;
      if (snapshot != before && before != nullptr && node->op != Op::kPoll)
        list.push_back({{"op", "fence"}});
      const auto& [file, function, line, merged, fastmath] =
          graph_.locations[node->exit != nullptr && node->results.empty() ? node->exit->location
                                                                          : node->location];
      const std::string place = file.substr(file.rfind('/') + 1) + ":" + std::to_string(line);
      const bool has_moved = std::exchange(place_, place) != place;
      list.push_back(node->regions.empty() && node->target == nullptr ? Operation(*node)
                                                                      : Control(*node, snapshot));
      if (has_moved) list.back()["at"] = place;
    }
    return list;
  }

  Json Control(const Node& node, const ir::Snapshot* snapshot) {
    Json entry = {{"op", Info(node.op).name}, {"operands", Operands(node.operands)}};
    if (node.op == Op::kIf) {
      entry["then"] = Nodes(*node.regions[0], snapshot);
      entry["else"] = Nodes(*node.regions[1], snapshot);
      return entry;
    }
    entry["label"] = Named(node.target != nullptr ? node.target : &node);
    if (node.target != nullptr) return entry;
    entry["receives"] = Json::array();
    for (const Value* value : Received(node)) entry["receives"].push_back(Declare(value));
    entry["nodes"] = Nodes(*node.regions[0], snapshot);
    return entry;
  }

  Json Operation(const Node& node) {
    const bool has_loop = node.op == Op::kCallLoop || node.op == Op::kCallCoreLoop;
    const size_t skipped =
        (has_loop ? 1 : 0) +
        (node.op == Op::kCallCoreLoop ? node.Get<ir::CoreLoopAttributes>().extent_count : 0);
    const Json operands = Operands(absl::MakeConstSpan(node.operands).subspan(skipped));
    Json entry = node.results.empty() ? Json::object() : Declare(node.results.back());
    entry["operands"] = operands;
    entry.update(has_loop || node.op == Op::kHost ? description_.foreign(node) : Fields(node));
    if (entry.contains("dtype") && entry["dtype"].is_null()) entry.erase("dtype");
    return entry;
  }

  static Json Fields(const Node& node) {
    // clang-format off
    switch (node.op) {
      case Op::kCount:      return {{"op", "arange"}};
      case Op::kGather:     return {{"op", "gather"}, {"axes", node.Get<ir::GatherAttributes>().axes}};
      case Op::kAssume:     return Assumption(node.Get<ir::AssumeAttributes>());
      case Op::kCallMath:   return {{"op", "math"}, {"function", node.Get<ir::MathCallAttributes>().function}};
      case Op::kView:       return {{"op", "view"}, {"axes", node.Get<ir::ViewAttributes>().source_axes}};
      case Op::kReshape:    return {{"op", "reshape"}};
      case Op::kRestride:   return {{"op", "restride"}};
      case Op::kStride:     return {{"op", "stride"}, {"axis", node.Get<ir::StrideAttributes>().axis}};
      case Op::kOverlaps:   return {{"op", "overlaps"}};
      case Op::kCompress:   return {{"op", "compress"}};
      case Op::kNew:        return {{"op", node.Get<ir::NewAttributes>().is_zeroed ? "zeros" : "empty"}};
      case Op::kMatmul:     return Product(node.Get<ir::MatmulAttributes>());
      case Op::kReduce:     return Reduction(node.Get<ir::ReduceAttributes>());
      case Op::kGetElement: return {{"op", "get"}};
      case Op::kSetElement: return {{"op", "set"}};
      case Op::kAssign:     return {{"op", "assign"}};
      case Op::kConsumeFuel: return {{"op", "work"}};
      case Op::kPoll:       return {{"op", "poll"}};
      case Op::kExit:       return {{"op", "fail"}, {"reason", node.exit->cause.Message()}};
      case Op::kCheck:
        return {{"op", node.exit->kind == ir::ExitKind::kSpeculation ? "guess" : "check"}, {"reason", node.exit->cause.Message()}};
      case Op::kSelect:
      case Op::kCast:
      case Op::kMultiplyAdd:
      case Op::kCube:
      case Op::kFourthPower:
      case Op::kComplex:
      case Op::kReal:
      case Op::kImaginary:
      case Op::kAddWraps:
      case Op::kSubtractWraps:
      case Op::kMultiplyWraps:
      case Op::kPowerWraps:
      SF_CASES(SF_ARITHMETIC_OPS)
      SF_CASES(SF_MATH_OPS)
      SF_CASES(SF_PREDICATE_OPS)
        return ArithmeticFields(node);
      case Op::kTape:
      case Op::kShadow:
        throw Unportable{node.location, "a package cannot hold a gradient through loops, branches or writes",
                         "Export the function itself, and differentiate the loaded module."};
      // These are written elsewhere, are removed beforehand, or come only from later passes.
      case Op::kCallLoop:
      case Op::kCallCoreLoop:
      case Op::kHost:
      case Op::kFloatOfBits:
      case Op::kIsFunction:
      case Op::kArguments:
      case Op::kCheckNoWarning:
      case Op::kReportIf:
      case Op::kReportResult:
      case Op::kVectorize:
      case Op::kParallelFor:
      case Op::kBlock:
      case Op::kIf:
      case Op::kLoop:
      case Op::kBreak:
      case Op::kContinue:
      SF_CASES(SF_LOWERED_OPS)
        break;
    }
    // clang-format on
    throw NotInFormat(node);
  }

  static Unportable NotInFormat(const Node& node) {
    return {node.location,
            "the format of packages has no `" + std::string(Info(node.op).name) + "`"};
  }

  static Json ArithmeticFields(const Node& node) {
    const auto* arithmetic = std::ranges::find(kArithmetic, node.op, &Arithmetic::op);
    if (arithmetic == kArithmetic.end()) throw NotInFormat(node);
    Json entry = {{"op", arithmetic->name}};
    if (node.op == Op::kCast && CutsGradient(node)) entry["stops_gradient"] = true;
    if (node.op == Op::kSelect && node.Get<ir::SelectAttributes>().is_unpredictable)
      entry["random"] = true;
    return entry;
  }

  static Json Assumption(const ir::AssumeAttributes& range) {
    return {{"op", "assume"}, {"range", Json::array({range.low, range.high})}};
  }

  static Json Product(const ir::MatmulAttributes& product) {
    return {{"op", "matmul"},
            {"axes", AxesOf(product.dropped_axes)},
            {"dot", kDots[static_cast<int>(product.dot)]}};
  }

  static ir::Axes AxesOf(ir::AxisSet set) { return ir::Without(ir::COrder(kMaxRank), ~set); }

  static Json Reduction(const ir::ReduceAttributes& reduction) {
    Json entry = {{"op", "reduce"},
                  {"by", std::ranges::find(kArithmetic, reduction.combine, &Arithmetic::op)->name},
                  {"axes", AxesOf(reduction.axes)}};
    if (reduction.regroups) entry["regroups"] = true;
    if (reduction.sum_order != runtime::SumOrder::kAny)
      entry["summation"] = kSumOrders[static_cast<int>(reduction.sum_order)];
    if (reduction.dot != runtime::DotKind::kNone)
      entry["dot"] = kDots[static_cast<int>(reduction.dot)];
    return entry;
  }

  const ir::Graph& graph_;
  const Description& description_;
  absl::flat_hash_set<const Value*> is_used_ = Used();
  absl::flat_hash_map<const void*, size_t> numbers_;
  std::string place_;
};

}  // namespace

Json Write(ir::Graph& graph, const Description& description) {
  RefuseWritesToMaybeViews(graph);
  Strip(graph);
  ir::Builder builder(&graph);
  Flatten(builder, *graph.body());
  const Json tree = MergeReturns(graph, description.results);
  return GraphWriter(graph, description).Run(tree);
}

}  // namespace stillframe::serialize
