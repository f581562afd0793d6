#include "codegen/llvm/compiler.h"

#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

#include <atomic>
#include <future>

#include "codegen/llvm/backend.h"
#include "codegen/llvm/contain.h"
#include "codegen/llvm/llvm_use.h"
#include "runtime/platform/headroom.h"
#include "runtime/status.h"
#include "runtime/tuning.h"

namespace stillframe::codegen {

Compiler::Compiler(std::unique_ptr<llvm::TargetMachine> machine) : machine_(std::move(machine)) {}
Compiler::~Compiler() = default;

std::unique_ptr<llvm::TargetMachine> Compiler::TakeMachine() {
  const std::scoped_lock lock(mutex_);
  if (idle_machines_.empty()) {
    return std::unique_ptr<llvm::TargetMachine>(machine_->getTarget().createTargetMachine(
        machine_->getTargetTriple(), machine_->getTargetCPU(), machine_->getTargetFeatureString(),
        machine_->Options, machine_->getRelocationModel(), machine_->getCodeModel(),
        machine_->getOptLevel()));
  }
  std::unique_ptr<llvm::TargetMachine> machine = std::move(idle_machines_.back());
  idle_machines_.pop_back();
  return machine;
}

absl::StatusOr<Compiler::Object> Compiler::Compile(const ir::Graph& lowered, const DiskCache& cache,
                                                   int threads) {
  const auto use = UseLlvm();
  std::string key;
  std::optional<std::string> stored;
  std::optional<Partition> partition;
  absl::StatusOr<std::string> bytes;
  absl::Status status = ContainFailures([&](llvm::LLVMContext& context) {
    llvm::Module& module = NewModule(context);
    const EmittedKernels kernels = Emit(module, lowered);
    if (cache.is_on()) {
      key = DiskCache::KeyOf(module, *machine_);
      stored = cache.Find(key);
    }
    if (stored.has_value()) return absl::OkStatus();
    if (absl::Status room =
            RequireHeadroom(module.getInstructionCount() * tuning::kHeadroomPerLlvmInstruction);
        !room.ok())
      return room;
    if (threads > 0) partition = Partition::Of(module, kernels, functions_, threads);
    if (partition.has_value()) return absl::OkStatus();
    Prepare(module);
    bytes = ToObject(module, Effort::kFull);
    if (bytes.ok()) bytes = Finish(*std::move(bytes));
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  if (stored.has_value()) return Object{*std::move(stored), true};
  if (partition.has_value()) bytes = CompileParts(*partition, threads);
  if (!bytes.ok()) return bytes.status();
  if (cache.is_on()) cache.Store(key, *bytes);
  return Object{*std::move(bytes)};
}

absl::StatusOr<std::string> Compiler::CompileParts(const Partition& partition, int threads) {
  const std::vector<Part>& parts = partition.parts;
  std::vector<SharedObject> objects(parts.size());
  std::atomic<size_t> next = 0;
  const auto take_parts = [&] {
    absl::Status status;
    for (size_t i = next++; i < parts.size() && status.ok(); i = next++) {
      status = ContainFailures([&](llvm::LLVMContext& context) -> absl::Status {
        SF_LET(module, partition.Open(parts[i], context));
        SF_LET(object, ToObject(*module, parts[i].effort));
        objects[i] = std::make_shared<const std::string>(std::move(object));
        if (!parts[i].keys.empty()) functions_.Add(parts[i].keys, objects[i]);
        return absl::OkStatus();
      });
    }
    return status;
  };
  std::vector<std::future<absl::Status>> helpers;
  while (helpers.size() + 1 < std::min<size_t>(threads, parts.size()) &&
         runtime::HasHeadroom((helpers.size() + 1) * tuning::kHeadroomForThread))
    helpers.push_back(std::async(take_parts));
  absl::Status status = take_parts();
  for (std::future<absl::Status>& helper : helpers) status.Update(helper.get());
  if (!status.ok()) return status;
  objects.insert(objects.end(), partition.stored.begin(), partition.stored.end());
  return Bundle(objects);
}

absl::StatusOr<Compiler::Listing> Compiler::List(const ir::Graph& lowered) {
  const auto use = UseLlvm();
  Listing listing;
  absl::Status status = ContainFailures([&](llvm::LLVMContext& context) {
    llvm::Module& module = NewModule(context);
    Emit(module, lowered);
    llvm::raw_string_ostream(listing.llvm_ir) << module;
    Prepare(module);
    absl::StatusOr<std::string> assembly = Generate(module, *TakeMachine(), Output::kAssembly);
    if (assembly.ok()) listing.assembly = *assembly;
    return assembly.status();
  });
  if (!status.ok()) return status;
  return listing;
}

llvm::Module& Compiler::NewModule(llvm::LLVMContext& context) const {
  context.setDiscardValueNames(true);
  // The context owns the module.
  llvm::Module& module = *new llvm::Module("stillframe", context);
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
  return module;
}

absl::StatusOr<std::string> Compiler::ToObject(llvm::Module& module, Effort effort) {
  std::unique_ptr<llvm::TargetMachine> machine = TakeMachine();
  SF_LET(bytes, Generate(module, *machine, Output::kObject, effort));
  const std::scoped_lock lock(mutex_);
  idle_machines_.push_back(std::move(machine));
  return bytes;
}

}  // namespace stillframe::codegen
