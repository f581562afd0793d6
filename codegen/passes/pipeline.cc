#include "codegen/passes/pipeline.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "codegen/ir/verifier.h"
#include "codegen/passes/choose_math.h"
#include "codegen/passes/choose_products.h"
#include "codegen/passes/dead_code.h"
#include "codegen/passes/error_sources.h"
#include "codegen/passes/expand_products.h"
#include "codegen/passes/fast_math.h"
#include "codegen/passes/fusion.h"
#include "codegen/passes/loops/constant_parameters.h"
#include "codegen/passes/loops/hoist_checks.h"
#include "codegen/passes/loops/plan_loops.h"
#include "codegen/passes/lowering/in_place.h"
#include "codegen/passes/lowering/lower.h"
#include "codegen/passes/lowering/merge_reports.h"
#include "codegen/passes/lowering/plan_buffers.h"
#include "codegen/passes/npu/narrow.h"
#include "codegen/passes/repeated_work.h"
#include "codegen/passes/sink_checks.h"
#include "codegen/passes/small_arrays/short_axes.h"
#include "codegen/passes/small_arrays/unroll.h"

namespace stillframe::ir {

absl::StatusOr<std::unique_ptr<Graph>> RunPasses(Graph& graph, PassObserver observer,
                                                 bool fastmath) {
  for (SourceLocation& location : graph.locations) location.fastmath |= fastmath;
  absl::Status status;
  Graph* current = &graph;
  const auto run = [&](const char* name, absl::FunctionRef<void(Graph&)> pass) {
    if (!status.ok()) return;
    pass(*current);
    observer(name, *current);
    const absl::Status verdict = Verify(*current);
    if (!verdict.ok()) {
      status = absl::InternalError(absl::StrCat("after ", name, ": ", verdict.message()));
    }
  };
  std::unique_ptr<Graph> lowered;

  run("capture", [](Graph&) {});
  run("constant parameters", ReplaceConstantParameters);
  run("choosing products", ChooseProducts);
  // So that no dead value seems to be carried, and no dead read to depend on a write.
  std::vector<const Node*> partly_used;
  run("dead code", [&](Graph& captured) { partly_used = RequireErrorSources(captured); });
  // Before the loops are planned, which can then run the elements of several trips in lanes.
  if (graph.is_hot) run("unrolling", UnrollSmallArrays);
  run("sharing", [](Graph& unrolled) {
    EliminateCommonSubexpressions(unrolled);
    RemoveDeadCode(unrolled);
  });
  if (graph.is_hot) run("work hoisting", HoistLoopInvariants);
  run("products", ExpandProducts);
  if (!graph.is_for_npu) run("short reductions", ExpandShortReductions);
  if (std::ranges::any_of(graph.locations, &SourceLocation::fastmath))
    run("relaxing", ApplyFastMath);
  run("choosing maths", ChooseMath);
  run("check hoisting", HoistChecks);
  // The NPU runs the trips of a loop one by one.
  if (!graph.is_for_npu) run("loop planning", PlanLoops);
  // Before fusion, where an unused consumer would count as a reason to store an array.
  run("dead code", RemoveDeadCode);
  run("check sinking", SinkChecks);
  if (graph.is_for_npu) run("narrowing", NarrowIntegers);
  run("fusion", Fuse);
  graph.may_miss_errors = std::ranges::any_of(partly_used, &Node::fused);
  run("lowering", [&](Graph& fused) {
    NumberErrorSources(fused);
    lowered = Lower(fused);
    current = lowered.get();
  });
  // Before planning, so that no buffer is kept for a pointer that is never used.
  run("dead code", RemoveDeadCode);
  run("buffer planning", PlanBuffers);
  if (!graph.is_for_npu) run("computing in place", ComputeInPlace);
  run("report merging", MergeReports);

  if (!status.ok()) return status;
  return lowered;
}

}  // namespace stillframe::ir
