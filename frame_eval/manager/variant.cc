#include "frame_eval/manager/variant.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "codegen/ir/text/printer.h"
#include "codegen/llvm/perf_map.h"
#include "codegen/passes/error_sources.h"
#include "codegen/passes/pipeline.h"
#include "codegen/targets/cpu/checked_kernel.h"
#include "codegen/targets/cpu/cpu_target.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/manager/npu.h"
#include "frame_eval/objects/operations/repeated_calls.h"
#include "frame_eval/support/gil.h"
#include "frame_eval/support/log.h"
#include "runtime/status.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

using codegen::cpu::Target;
using ir::Op;

// The GIL guards these. A target is never destroyed, since a thread may be using it.
Target* target = nullptr;
codegen::DiskCache disk_cache;
bool has_perf_map = false;
ir::PipelineOptions pipeline_options;
int64_t checked_text_forms = 0;

absl::StatusOr<Target*> TheTarget() {
  if (target == nullptr && !SelectCpu("").ok())
    return absl::InternalError("LLVM does not know this processor");
  return target;
}

// Derives the variant's flags from its graph. `may_finish` is set if some path ends in an exit
// other than a deoptimisation.
void DeriveFlags(const ir::Region& region, bool in_loop, Variant& variant, bool& may_finish) {
  for (const ir::Node* node : region.nodes) {
    // Every node counts, except for exits, control structure and operations on objects.
    variant.computes |= node->op != Op::kExit && node->op != Op::kBlock && node->op != Op::kBreak &&
                        node->op != Op::kLoop && node->op != Op::kHost;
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
  auto lowered = ir::RunPasses(graph, options, [&](std::string_view pass, const ir::Graph& result) {
    checked_text_forms += options.checks_text_form ? 1 : 0;
    if (dumps)
      Log(LogLevel::kDebug,
          absl::StrCat(name_, " after ", std::string(pass), ":\n", Print(result)));
  });
  variant.locations = graph.locations;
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
  const ir::ExitKind last = variant.exits[variant.only_exit.value_or(0)].kind;
  // A region that ends for lack of type feedback needs code, since only running it gathers any.
  const bool is_trivial = !variant.computes && last != ir::ExitKind::kHost;
  variant.only_returns = is_trivial && last == ir::ExitKind::kReturn;
  if (is_trivial || capture_.is_left_to_interpreter || (!may_finish && !HasBulkWork(**lowered)))
    return absl::OkStatus();
  variant.only_exit.reset();
  variant.may_miss_fp_errors = graph.may_miss_errors;

  objects::FindRepeatedCalls(graph, variant.operations);
  variant.error_sites = (*lowered)->error_sites;
  variant.can_raise = has_error_sources || !variant.error_sites.empty();
  for (const ir::Snapshot& snapshot : (*lowered)->snapshots) {
    variant.output_count = std::max(variant.output_count, ir::SlotCount(snapshot.values));
  }
  lowered_ = *std::move(lowered);
  lowered_->is_for_npu = lowered_->is_for_npu && ir::IsWorthOffloading(*lowered_);
  if (lowered_->is_for_npu) {
    offload_ = ir::SplitForNpu(*lowered_);
  } else {
    variant.heap_plan =
        objects::PlanUnboxedHeap(*lowered_, variant.operations, variant.snapshots, variant.inputs);
  }
  return absl::OkStatus();
}

absl::Status Compilation::Generate() {
  const absl::StatusOr<Target*> cpu = TheTarget();
  if (!cpu.ok()) return cpu.status();
  for (const ir::ErrorSite& site : variant_->error_sites) {
    variant_->checked_kernels.push_back(
        site.ambiguous_kernel != nullptr
            ? codegen::cpu::CheckOnDemand(**cpu, disk_cache, site.ambiguous_kernel)
            : nullptr);
  }
  if (offload_.has_value()) return GenerateForNpu(**cpu);
  const codegen::DiskCache cache = disk_cache;
  lowered_->probes.names_functions = has_perf_map;
  // The perf map is made from a single object file, so the compilation is not split among threads.
  const int threads =
      has_perf_map ? 0 : std::min(runtime::ThreadCount(), tuning::kMostCompilingThreads);
  const ReleasedGil released;
  const absl::StatusOr<Target::Object> object = (*cpu)->Compile(*lowered_, cache, threads);
  if (!object.ok()) return object.status();
  auto loaded = codegen::LoadedRegion::Load(object->bytes);
  if (!loaded.ok()) return loaded.status();
  variant_->code = *std::move(loaded);
  variant_->is_from_disk = object->is_from_disk;
  if (lowered_->probes.names_functions) {
    const auto& [file, function, line, merged, fastmath] =
        lowered_->locations[lowered_->body()->nodes[0]->location];
    codegen::AddToPerfMap(object->bytes, reinterpret_cast<const void*>(variant_->code->function()),
                          absl::StrCat(function, ":region:", file, ":", line));
  }
  return absl::OkStatus();
}

absl::Status Compilation::GenerateForNpu(codegen::Compiler& cpu) {
  SF_LET(npu, NpuCompiler(variant_->code_options.processor));
  const codegen::DiskCache cache = disk_cache;
  const ReleasedGil released;
  SF_LET(object, npu->Compile(*lowered_, cache));
  variant_->is_from_disk = object.is_from_disk;
  std::vector<std::string> pieces;
  for (const std::unique_ptr<ir::Graph>& graph : offload_->pieces) {
    SF_LET(piece, cpu.Compile(*graph, cache));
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
    : capture_(std::move(capture)), name_(std::move(name)) {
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

Compilation::Size Compilation::size() const {
  Size size;
  if (lowered_ == nullptr) return size;
  Walk(*lowered_->body(), [&](const ir::Node* node) {
    size.kernels += node->op == Op::kLaunch ? 1 : 0;
    ++size.nodes;
  });
  return size;
}

RegionReport Compilation::Report() const {
  const absl::StatusOr<Target*> cpu = TheTarget();
  Annotation annotation = Annotate(*capture_.graph, cpu.ok() && (*cpu)->vector_bits() > 128);
  if (variant_->code_options.is_for_npu() && lowered_ != nullptr)
    AddPlacement(*lowered_, annotation);
  return {name_, std::move(annotation), Print(*capture_.graph), lowered_};
}

void Compilation::AddMarks(
    absl::FunctionRef<std::chrono::steady_clock::duration*(const ir::SourceLocation&)> account_of) {
  if (lowered_ == nullptr) return;
  lowered_->probes.marks_locations = true;
  for (const ir::SourceLocation& place : lowered_->locations)
    variant_->accounts.push_back(account_of(place));
}

std::unique_ptr<Variant> Compilation::Finish() {
  if (lowered_ != nullptr) status_ = Generate();
  return std::move(variant_);
}

void Compilation::LogOutcome(const Variant& variant) const {
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start_;
  if (variant.has_code()) {
    Log(LogLevel::kInfo,
        absl::StrFormat("%s %s in %.1f ms", variant.is_from_disk ? "loaded" : "compiled", name_,
                        time.count()));
  }
}

void ForceFaults(bool on) {
  if (const absl::StatusOr<Target*> cpu = TheTarget(); cpu.ok()) (*cpu)->is_faulty = on;
}

void SetDiskCache(codegen::DiskCache cache) { disk_cache = std::move(cache); }

void SetPerfMap(bool on) { has_perf_map = on; }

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

std::vector<std::pair<std::string, std::string>> DescribeTarget() {
  const absl::StatusOr<Target*> cpu = TheTarget();
  if (!cpu.ok()) return {{"LLVM", Target::LlvmVersion()}, {"CPU", "unknown"}};
  return {{"LLVM", Target::LlvmVersion()},
          {"CPU", (*cpu)->cpu()},
          {"vector bits", std::to_string((*cpu)->vector_bits())}};
}

absl::Status SelectCpu(const std::string& cpu) {
  auto created = Target::Create(cpu);
  if (!created.ok()) return created.status();
  if (target != nullptr && target->cpu() != (*created)->cpu()) ++cpu_changes;
  target = created->release();
  return absl::OkStatus();
}

}  // namespace stillframe
