#include "frame_eval/manager/variant.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "codegen/ir/text/printer.h"
#include "codegen/passes/error_sources.h"
#include "codegen/passes/pipeline.h"
#include "codegen/targets/cpu/cpu_target.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/manager/npu.h"
#include "frame_eval/objects/operations/direct_calls.h"
#include "frame_eval/objects/operations/generic_form.h"
#include "frame_eval/objects/operations/repeated_calls.h"
#include "frame_eval/support/gil.h"
#include "frame_eval/support/log.h"
#include "runtime/direct_calls.h"
#include "runtime/status.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

using codegen::cpu::Target;
using ir::Op;

// The GIL guards these.
ir::PipelineOptions pipeline_options;
int64_t checked_text_forms = 0;

// Derives the variant's flags from its graph. `may_finish` is set if some path ends in an exit
// other than a deoptimisation.
void DeriveFlags(const ir::Region& region, bool in_loop, Variant& variant, bool& may_finish) {
  for (const ir::Node* node : region.nodes) {
    // Every node counts, except for exits, control structure and operations on objects.
    variant.computes |= node->op != Op::kExit && node->op != Op::kBlock && node->op != Op::kBreak &&
                        node->op != Op::kLoop && node->op != Op::kHost;
    variant.has_loop |= node->op == Op::kContinue;
    variant.calls_library |= node->op == Op::kMatmul || node->op == Op::kCallCoreLoop;
    variant.collects_summaries |=
        node->op == Op::kHost &&
        variant.operations[node->Get<ir::HostAttributes>().operation].delivers_summaries;
    if (node->exit != nullptr) {
      const ir::ExitKind kind = node->exit->kind;
      variant.defers_writes |= !variant.snapshots[node->exit->snapshot->id].writes.empty();
      if (in_loop) variant.snapshot_is_in_loop[node->exit->snapshot->id] = true;
      if (kind == ir::ExitKind::kUnsupported) {
        variant.unsupported_exit =
            std::min(node->exit->id, variant.unsupported_exit.value_or(INT_MAX));
      }
      may_finish |= node->op == Op::kExit && kind != ir::ExitKind::kError;
      if (node->op == Op::kExit) variant.only_exit = node->exit->id;
    }
    for (const ir::Region* inner : node->regions)
      DeriveFlags(*inner, in_loop || node->op == Op::kLoop, variant, may_finish);
  }
}

// A region that always deoptimises is worth compiling only for its loops and kernels.
bool HasBulkWork(const ir::Graph& lowered) {
  bool found = false;
  Walk(*lowered.body(), [&](const ir::Node* node) {
    found |= node->op == Op::kLaunch || node->op == Op::kCallRoutine || node->op == Op::kContinue;
  });
  return found;
}

int ThreadsForCompiling() {
  return std::min(runtime::ThreadCount(), tuning::kMostCompilingThreads);
}

bool HasErrorSources(const ir::Graph& graph) {
  bool found = false;
  Walk(*graph.body(), [&](const ir::Node* node) { found |= IsErrorSource(*node); });
  return found;
}

}  // namespace

absl::Status Compilation::RunPasses() {
  Variant& variant = *variant_;
  ir::Graph& graph = *capture_.graph;
  const bool dumps = LogEnabled(LogLevel::kDebug);
  const bool has_error_sources = HasErrorSources(graph);
  ir::PipelineOptions options = pipeline_options;
  options.fastmath = variant.code_options.fastmath;
  // Verifying takes as long as the passes do, and sampled code keeps the program waiting for them.
  options.verifies =
      variant.code_options.origin != Origin::kSampled || variant.code_options.polls_always;
  auto lowered = ir::RunPasses(graph, options, [&](std::string_view pass, const ir::Graph& result) {
    checked_text_forms += options.checks_text_form ? 1 : 0;
    if (dumps)
      Log(LogLevel::kDebug,
          absl::StrCat(variant.name, " after ", std::string(pass), ":\n", Print(result)));
  });
  variant.locations = graph.locations;
  variant.has_fastmath = variant.code_options.fastmath ||
                         std::ranges::any_of(graph.locations, &ir::SourceLocation::fastmath);
  variant.hoists_work = graph.snapshots.size() > variant.snapshots.size();
  for (size_t id = variant.snapshots.size(); id < graph.snapshots.size(); ++id)
    variant.snapshots.push_back(variant.snapshots[graph.snapshots[id].original]);
  variant.snapshot_is_in_loop.resize(variant.snapshots.size());
  for (const ir::Exit& exit : graph.exits) {
    variant.exits.push_back({exit.kind, exit.cause, exit.location, exit.snapshot->id,
                             capture_.exits[exit.original >= 0 ? exit.original : exit.id]});
  }
  if (!lowered.ok()) return lowered.status();
  bool may_finish = false;
  DeriveFlags(*graph.body(), false, variant, may_finish);
  // What follows a generic form that is no graph break would otherwise have been another region.
  for (const objects::Operation& operation : variant.operations) {
    if (operation.generic != nullptr && !operation.generic->is_graph_break &&
        variant.unsupported_exit > operation.generic->exit)
      variant.unsupported_exit.reset();
  }
  const ir::ExitKind last = variant.exits[variant.only_exit.value_or(0)].kind;
  // A region that ends for lack of type feedback needs code, since only running it gathers any.
  const bool is_trivial = !variant.computes && last != ir::ExitKind::kHost;
  variant.only_returns = is_trivial && last == ir::ExitKind::kReturn;
  const bool never_returns =
      !variant.has_loop && std::ranges::none_of(variant.exits, [](const VariantExit& exit) {
        return exit.kind == ir::ExitKind::kReturn;
      });
  variant.always_breaks = never_returns && variant.unsupported_exit.has_value();
  if (is_trivial || capture_.is_left_to_interpreter || (!may_finish && !HasBulkWork(**lowered)))
    return absl::OkStatus();
  variant.only_exit.reset();
  int nodes = 0;
  Walk(*graph.body(), [&](const ir::Node*) { ++nodes; });
  variant.is_large = nodes >= tuning::kFewestNodesForBackground;
  variant.may_miss_fp_errors = graph.may_miss_errors;

  const auto is_on_objects = [](const objects::Operation& operation) {
    return operation.kind != objects::Operation::Kind::kLibraryCall;
  };
  variant.may_lose = never_returns || std::ranges::any_of(variant.operations, is_on_objects);
  variant.calls_library |= std::ranges::any_of(variant.operations, [&](const auto& operation) {
    return !is_on_objects(operation) && operation.draw == nullptr;
  });
  objects::FindRepeatedCalls(graph, variant.operations);
  variant.error_sites = (*lowered)->error_sites;
  variant.can_raise = has_error_sources || !variant.error_sites.empty();
  for (const ir::Snapshot& snapshot : (*lowered)->snapshots) {
    variant.output_count = std::max(variant.output_count, ir::SlotCount(snapshot.values));
  }
  lowered_ = *std::move(lowered);
  lowered_->probes.polls_always = variant.code_options.polls_always;
  lowered_->is_for_npu = lowered_->is_for_npu && ir::IsWorthOffloading(*lowered_);
  if (lowered_->is_for_npu) {
    offload_ = ir::SplitForNpu(*lowered_);
  } else {
    objects::PlanDirectCalls(*lowered_, variant.operations, variant.snapshots);
    variant.has_direct_calls = !lowered_->direct_calls.empty();
    // The result of a call passes through the output slots, and may be a complex number.
    variant.output_count = std::max<size_t>(variant.output_count, SlotsOf(DType::kComplex128));
    for (const objects::Operation& operation : variant.operations) {
      if (operation.is_part_of_call())
        variant.output_count = std::max(
            variant.output_count, runtime::kSlotOfArguments + operation.operands.values.size());
    }
    if (variant.has_direct_calls &&
        std::ranges::all_of(variant.operations, &objects::Operation::is_part_of_call))
      variant.may_lose = never_returns;
    variant.heap_plan =
        objects::PlanUnboxedHeap(*lowered_, variant.operations, variant.snapshots, variant.inputs);
  }
  return absl::OkStatus();
}

absl::Status Compilation::GenerateForNpu() {
  SF_LET(cpu, TheTarget());
  SF_LET(npu, NpuCompiler(variant_->code_options.processor));
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it is used without the GIL.
  const codegen::DiskCache cache = TheDiskCache();
  variant_->checked_kernels = CheckedKernelsOf(*lowered_, *cpu, cache);
  const ReleasedGil released;
  SF_LET(object, npu->Compile(*lowered_, cache));
  variant_->is_from_disk = object.is_from_disk;
  std::vector<std::string> pieces;
  for (const std::unique_ptr<ir::Graph>& graph : offload_->pieces) {
    SF_LET(piece, cpu->Compile(*graph, cache));
    pieces.push_back(std::move(piece.bytes));
  }
  SF_LET(region,
         runtime::OffloadedRegion::Create(std::move(offload_->plan), std::move(object.bytes),
                                          pieces, codegen::LoadedRegion::Load));
  variant_->offloaded = std::move(region);
  return absl::OkStatus();
}

std::string Variant::Describe(const VariantExit& exit) const {
  const ir::SourceLocation& location = locations[exit.location];
  return absl::StrCat(location.file, ":", location.line, ": ", exit.cause.Message());
}

Compilation::Compilation(capture::core::CapturedRegion capture, std::string name,
                         CodeOptions code_options)
    : capture_(std::move(capture)) {
  variant_->name = std::move(name);
  variant_->code_options = code_options;
  capture_.graph->is_for_npu = code_options.is_for_npu();
  capture_.graph->gives_warnings = true;
  capture_.graph->has_host_loops = capture::numpy::ProvideMathLoops();
  variant_->computes = capture_.has_arithmetic;
  variant_->inputs = std::move(capture_.inputs);
  if (!capture_.graph->is_hot && !code_options.is_for_npu() && !variant_->inputs.short_axes.empty())
    variant_->calls_until_hot = tuning::kCallsToBeHot;
  variant_->snapshots = std::move(capture_.snapshots);
  variant_->operations = std::move(capture_.operations);

  variant_->location_functions = std::move(capture_.location_functions);
  variant_->library_locations = std::move(capture_.library_locations);
  status_ = RunPasses();
}

RegionReport Compilation::Report() const {
  const absl::StatusOr<Target*> cpu = TheTarget();
  Annotation annotation = Annotate(*capture_.graph, cpu.ok() && (*cpu)->vector_bits() > 128);
  if (variant_->code_options.is_for_npu() && lowered_ != nullptr)
    AddPlacement(*lowered_, annotation);
  return {variant_->name, std::move(annotation), Print(*capture_.graph), lowered_};
}

void Compilation::AddMarks(
    absl::FunctionRef<std::chrono::steady_clock::duration*(const ir::SourceLocation&)> account_of) {
  if (lowered_ == nullptr) return;
  lowered_->probes.marks_locations = true;
  for (const ir::SourceLocation& place : lowered_->locations)
    variant_->accounts.push_back(account_of(place));
}

std::unique_ptr<Variant> Compilation::Finish() {
  if (offload_.has_value()) {
    status_ = GenerateForNpu();
  } else if (lowered_ != nullptr) {
    // LLVM is started under the GIL, so that no other thread can fork meanwhile.
    TheTarget().IgnoreError();
    variant_->job = std::make_shared<CodeJob>(lowered_, ThreadsForCompiling());
    {
      const ReleasedGil released;
      variant_->job->Run();
    }
    status_ = variant_->TakeCode();
  }
  return std::move(variant_);
}

std::unique_ptr<Variant> Compilation::FinishLater(Priority priority, bool is_awaited) {
  if (lowered_ != nullptr) {
    variant_->job =
        std::make_shared<CodeJob>(std::move(lowered_), is_awaited ? ThreadsForCompiling() : 1);
    RunInBackground(variant_->job, priority);
  }
  return std::move(variant_);
}

absl::Status Variant::TakeCode() {
  const std::shared_ptr<CodeJob> done = std::move(job);
  code = std::move(done->code);
  checked_kernels = std::move(done->checked_kernels);
  is_from_disk = done->is_from_disk;
  compile_time += done->time;
  return done->status;
}

absl::Status DisablePasses(const std::vector<std::string>& names) {
  for (const std::string& name : names) SF_TRY(ir::CheckCanDisable(name));
  pipeline_options.disabled_passes = {names.begin(), names.end()};
  return absl::OkStatus();
}

int64_t CheckTextForms(bool on) {
  pipeline_options.checks_text_form = on;
  return std::exchange(checked_text_forms, 0);
}

absl::StatusOr<std::pair<std::string, std::string>> ListCode(ir::Graph& lowered) {
  SF_LET(compiler, lowered.is_for_npu ? NpuCompiler(Processor::kNpu)
                                      : absl::StatusOr<codegen::Compiler*>(TheTarget()));
  lowered.probes = {.names_functions = true};
  SF_LET(listing, compiler->List(lowered));
  return std::pair(listing.llvm_ir, listing.assembly);
}

}  // namespace stillframe
