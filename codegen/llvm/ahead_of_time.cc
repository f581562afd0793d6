#include "codegen/llvm/ahead_of_time.h"

#include "codegen/passes/npu/offload.h"
#include "codegen/passes/pipeline.h"
#include "runtime/package/code.h"
#include "runtime/status.h"

namespace stillframe::codegen {
namespace {

runtime::StoredRegion DescribeRegion(const serialize::Program& program, const ir::Graph& lowered) {
  runtime::StoredRegion region;
  for (const serialize::Json& input : program.document().at("inputs")) {
    if (input.contains("parameter")) region.parameters.push_back(input.at("parameter"));
  }
  region.failures.resize(lowered.exits.size());
  Walk(*lowered.body(), [&](const ir::Node* node) {
    if (node->exit == nullptr) return;
    region.failures[node->exit->id] = node->exit->cause.Message();
    if (node->exit->kind == ir::ExitKind::kSpeculation)
      region.wrong_guesses.push_back(node->exit->id);
    if (node->exit->kind != ir::ExitKind::kReturn) return;
    region.returns = node->exit->id;
    region.output_slots = static_cast<int64_t>(ir::SlotCount(node->exit->snapshot->values));
  });
  return region;
}

absl::StatusOr<runtime::StoredRegion> CompileRegion(const serialize::Program& program,
                                                    bool speculates, Compiler& cpu, Compiler* npu,
                                                    bool fastmath) {
  const std::unique_ptr<ir::Graph> graph = program.AsRegion(speculates, /*is_trusted=*/true);
  graph->is_for_npu = npu != nullptr;
  SF_LET(lowered, RunPasses(*graph, {.fastmath = fastmath}));
  runtime::StoredRegion region = DescribeRegion(program, *lowered);
  region.is_offloaded = lowered->is_for_npu = npu != nullptr && ir::IsWorthOffloading(*lowered);
  if (region.is_offloaded) {
    ir::Offload offload = ir::SplitForNpu(*lowered);
    region.plan = std::move(offload.plan);
    for (const std::unique_ptr<ir::Graph>& own : offload.pieces) {
      SF_LET(piece, cpu.Compile(*own));
      region.pieces.push_back(std::move(piece.bytes));
    }
  }
  SF_LET(object, (region.is_offloaded ? *npu : cpu).Compile(*lowered));
  region.object = std::move(object.bytes);
  return region;
}

}  // namespace

absl::StatusOr<std::string> CompileAheadOfTime(
    const std::vector<std::shared_ptr<const serialize::Program>>& graphs, Compiler& cpu,
    Compiler* npu, bool fastmath) {
  SF_LET(first, CompileRegion(*graphs.front(), /*speculates=*/true, cpu, npu, fastmath));
  if (first.wrong_guesses.empty()) return runtime::EncodeRegions({first});
  SF_LET(second, CompileRegion(*graphs.back(), /*speculates=*/false, cpu, npu, fastmath));
  return runtime::EncodeRegions({first, second});
}

}  // namespace stillframe::codegen
