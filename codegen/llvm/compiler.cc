#include "codegen/llvm/compiler.h"

#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

#include "codegen/llvm/backend.h"
#include "codegen/llvm/contain.h"
#include "codegen/llvm/llvm_use.h"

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

absl::StatusOr<Compiler::Object> Compiler::Compile(const ir::Graph& lowered,
                                                   const DiskCache& cache) {
  const auto use = UseLlvm();
  absl::StatusOr<Object> object;
  absl::Status status = Contain([&](llvm::LLVMContext& context) {
    object = CompileIn(context, lowered, cache);
    return object.status();
  });
  if (!status.ok()) return status;
  return object;
}

absl::StatusOr<Compiler::Listing> Compiler::List(const ir::Graph& lowered) {
  const auto use = UseLlvm();
  Listing listing;
  absl::Status status = Contain([&](llvm::LLVMContext& context) {
    llvm::Module& module = NewModule(context, lowered);
    llvm::raw_string_ostream(listing.llvm_ir) << module;
    absl::StatusOr<std::string> assembly = Generate(module, *TakeMachine(), Output::kAssembly);
    if (assembly.ok()) listing.assembly = *assembly;
    return assembly.status();
  });
  if (!status.ok()) return status;
  return listing;
}

llvm::Module& Compiler::NewModule(llvm::LLVMContext& context, const ir::Graph& lowered) const {
  context.setDiscardValueNames(true);
  // The context frees it.
  llvm::Module& module = *new llvm::Module("stillframe", context);
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
  Emit(module, lowered);
  return module;
}

absl::StatusOr<Compiler::Object> Compiler::CompileIn(llvm::LLVMContext& context,
                                                     const ir::Graph& lowered,
                                                     const DiskCache& cache) {
  llvm::Module& module = NewModule(context, lowered);
  const std::string key = cache.is_on() ? DiskCache::KeyOf(module, *machine_) : "";
  if (std::optional<std::string> stored = cache.is_on() ? cache.Find(key) : std::nullopt)
    return Object{*std::move(stored), true};

  std::unique_ptr<llvm::TargetMachine> machine = TakeMachine();
  absl::StatusOr<std::string> bytes = Generate(module, *machine, Output::kObject);
  if (bytes.ok()) bytes = Finish(*std::move(bytes));
  if (!bytes.ok()) return bytes.status();
  if (cache.is_on()) cache.Store(key, *bytes);
  const std::scoped_lock lock(mutex_);
  idle_machines_.push_back(std::move(machine));
  return Object{*std::move(bytes)};
}

}  // namespace stillframe::codegen
