#include "codegen/passes/pipeline.h"

#include "absl/strings/str_cat.h"
#include "codegen/graph/verifier.h"
#include "codegen/passes/dead_code.h"
#include "codegen/passes/fusion.h"
#include "codegen/passes/lower.h"
#include "codegen/passes/merge_reports.h"
#include "codegen/passes/plan_buffers.h"

namespace stillframe::ir {

absl::StatusOr<std::unique_ptr<Graph>> RunPasses(Graph& graph, PassObserver observer) {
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
  // Before fusion, where an unused consumer would count as a reason to store an array.
  run("dead code", RemoveDeadCode);
  run("fusion", Fuse);
  run("lowering", [&](Graph& fused) {
    lowered = Lower(fused);
    current = lowered.get();
  });
  // Before planning, so that no buffer is kept for a pointer that is never used.
  run("dead code", RemoveDeadCode);
  run("buffer planning", PlanBuffers);
  run("report merging", MergeReports);

  if (!status.ok()) return status;
  return lowered;
}

}  // namespace stillframe::ir
