#include "codegen/passes/pipeline.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/ir/text/parser.h"
#include "codegen/ir/verifier.h"
#include "codegen/passes/choose_math.h"
#include "codegen/passes/choose_products.h"
#include "codegen/passes/cse.h"
#include "codegen/passes/dead_code.h"
#include "codegen/passes/error_sources.h"
#include "codegen/passes/expand_products.h"
#include "codegen/passes/fast_math.h"
#include "codegen/passes/fusion.h"
#include "codegen/passes/loops/constant_parameters.h"
#include "codegen/passes/loops/hoist_checks.h"
#include "codegen/passes/loops/licm.h"
#include "codegen/passes/loops/plan_loops.h"
#include "codegen/passes/lowering/in_place.h"
#include "codegen/passes/lowering/lower.h"
#include "codegen/passes/lowering/merge_reports.h"
#include "codegen/passes/lowering/plan_buffers.h"
#include "codegen/passes/npu/narrow.h"
#include "codegen/passes/sink_checks.h"
#include "codegen/passes/small_arrays/short_axes.h"
#include "codegen/passes/small_arrays/unroll.h"
#include "runtime/status.h"

namespace stillframe::ir {
namespace {

bool Always(const Graph& /*graph*/) { return true; }
bool IfHot(const Graph& graph) { return graph.is_hot; }
bool ForCpu(const Graph& graph) { return !graph.is_for_npu; }
bool ForNpu(const Graph& graph) { return graph.is_for_npu; }
bool IfFastMath(const Graph& graph) {
  return std::ranges::any_of(graph.locations, &SourceLocation::fastmath);
}

constexpr bool kRequired = true;

// clang-format off
constexpr auto kPasses = std::to_array<Pass>({
    {"constant_parameters", ReplaceConstantParameters,     Always},
    {"choose_products",     ChooseProducts,                Always, kRequired},
    // This also removes dead code, so that no dead value seems to be carried round a loop.
    {"error_sources",       RequireErrorSources,           Always, kRequired},
    // Before the loops are planned, which can then run the elements of several iterations in lanes.
    {"unroll",              UnrollSmallArrays,             IfHot},
    {"cse",                 EliminateCommonSubexpressions, Always},
    {"dead_code",           RemoveDeadCode,                Always},
    {"licm",                HoistLoopInvariants,           IfHot},
    {"expand_products",     ExpandProducts,                Always},
    {"short_axes",          ExpandShortReductions,         ForCpu},
    {"fast_math",           ApplyFastMath,                 IfFastMath},
    {"choose_math",         ChooseMath,                    Always, kRequired},
    {"hoist_checks",        HoistChecks,                   Always},
    // The NPU runs the iterations of a loop one by one.
    {"plan_loops",          PlanLoops,                     ForCpu},
    // Before fusion, where an unused consumer would count as a reason to store an array.
    {"dead_code",           RemoveDeadCode,                Always},
    {"sink_checks",         SinkChecks,                    Always},
    {"narrow",              NarrowIntegers,                ForNpu},
    {"fusion",              Fuse,                          Always},
    {"lower",               nullptr,                       Always, kRequired},
    // Before the buffers are planned, so that none is kept for a pointer that is never used.
    {"dead_code",           RemoveDeadCode,                Always},
    {"plan_buffers",        PlanBuffers,                   Always, kRequired},
    {"in_place",            ComputeInPlace,                ForCpu},
    {"merge_reports",       MergeReports,                  Always},
});
// clang-format on

}  // namespace

absl::Span<const Pass> Passes() { return kPasses; }

absl::Status CheckCanDisable(std::string_view pass) {
  std::set<std::string> optional;
  for (const Pass& any : kPasses) {
    if (!any.is_required) optional.emplace(any.name);
  }
  if (optional.contains(std::string(pass))) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the passes that can be turned off are ", absl::StrJoin(optional, ", ")));
}

absl::StatusOr<std::unique_ptr<Graph>> RunPasses(Graph& graph, const PipelineOptions& options,
                                                 PassObserver observer) {
  for (SourceLocation& location : graph.locations) location.fastmath |= options.fastmath;
  const auto check = [&](std::string_view name, const Graph& result) {
    observer(name, result);
    if (!options.verifies) return absl::OkStatus();
    absl::Status status = Verify(result);
    if (status.ok() && options.checks_text_form) status = CheckRoundTrip(result);
    if (status.ok()) return status;
    return absl::InternalError(absl::StrCat("after ", std::string(name), ": ", status.message()));
  };
  SF_TRY(check("capture", graph));
  std::unique_ptr<Graph> lowered;
  Graph* current = &graph;
  for (const Pass& pass : kPasses) {
    if (!pass.applies_to(*current) || options.disabled_passes.contains(pass.name)) continue;
    if (pass.run != nullptr) {
      pass.run(*current);
    } else {
      NumberErrorSources(graph);
      lowered = Lower(graph);
      current = lowered.get();
    }
    SF_TRY(check(pass.name, *current));
  }
  return lowered;
}

}  // namespace stillframe::ir
