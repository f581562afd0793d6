#include "codegen/targets/cpu/cpu_target.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include "absl/memory/memory.h"
#include "codegen/llvm/backend.h"
#include "codegen/llvm/contain.h"
#include "codegen/llvm/llvm_use.h"
#include "codegen/llvm/region_emitter.h"
#include "codegen/targets/cpu/kernel_emitter.h"

namespace stillframe::codegen::cpu {
namespace {

// No x86 can select another architecture's instruction, which is a fatal error to LLVM.
void Sabotage(llvm::Function& function) {
  llvm::IRBuilder<> builder(function.getEntryBlock().getTerminator());
  builder.CreateCall(
      function.getParent()->getOrInsertFunction("llvm.aarch64.clrex", builder.getVoidTy()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> Target::Create(const std::string& cpu) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  const llvm::Triple triple(llvm::sys::getProcessTriple());
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) return absl::InternalError(error);
  if (!cpu.empty() &&
      !absl::WrapUnique(target->createMCSubtargetInfo(triple, "", ""))->isCPUStringValid(cpu))
    return absl::NotFoundError("LLVM has no processor of that name");
  llvm::SubtargetFeatures features;
  if (cpu.empty()) {
    for (const auto& [name, present] : llvm::sys::getHostCPUFeatures()) {
      features.AddFeature(name, present);
    }
  }
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  std::unique_ptr<Target> created(
      new Target(std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
          triple, cpu.empty() ? llvm::sys::getHostCPUName() : cpu, features.getString(), options,
          llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less))));
  if (cpu.empty()) return created;
  if (!created->Has("+64bit")) return absl::NotFoundError("it is no 64-bit processor");
  for (const auto& [name, present] : llvm::sys::getHostCPUFeatures()) {
    const bool is_used = name.starts_with("avx") || name.starts_with("sse") ||
                         name.starts_with("bmi") || name.starts_with("fma") || name == "xop" ||
                         name == "tbm" || name == "gfni";
    if (!present && is_used && created->Has(("+" + name).str().c_str()))
      return absl::FailedPreconditionError(("this processor lacks its " + name).str());
  }
  return created;
}

Target::Target(std::unique_ptr<llvm::TargetMachine> machine) : machine_(std::move(machine)) {}
Target::~Target() = default;

bool Target::Has(const char* features) const {
  return machine_->getMCSubtargetInfo()->checkFeatures(features);
}

std::string Target::cpu() const { return machine_->getTargetCPU().str(); }

int Target::vector_bits() const {
  if (Has("+avx512f,+avx512bw,+avx512dq,+avx512vl")) return 512;
  return Has("+avx2,+fma") ? 256 : 128;
}

std::string Target::LlvmVersion() { return LLVM_VERSION_STRING; }

std::unique_ptr<llvm::TargetMachine> Target::TakeMachine() {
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

absl::StatusOr<Target::Object> Target::Compile(const ir::Graph& lowered, const DiskCache& cache) {
  const auto use = UseLlvm();
  absl::StatusOr<Object> object;
  absl::Status status = Contain([&](llvm::LLVMContext& context) {
    object = CompileIn(context, lowered, cache);
    return object.status();
  });
  if (!status.ok()) return status;
  return object;
}

absl::StatusOr<Target::Listing> Target::List(const ir::Graph& lowered) {
  const auto use = UseLlvm();
  Listing listing;
  absl::Status status = Contain([&](llvm::LLVMContext& context) {
    llvm::Module& module = Emit(context, lowered);
    llvm::raw_string_ostream(listing.llvm_ir) << module;
    absl::StatusOr<std::string> assembly = Generate(module, *TakeMachine(), Output::kAssembly);
    if (assembly.ok()) listing.assembly = *assembly;
    return assembly.status();
  });
  if (!status.ok()) return status;
  return listing;
}

llvm::Module& Target::Emit(llvm::LLVMContext& context, const ir::Graph& lowered) const {
  context.setDiscardValueNames(true);
  // The context frees it.
  llvm::Module& module = *new llvm::Module("stillframe", context);
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
  EmitRegion(module, {vector_bits(), vector_bits() > 128}, lowered, EmitKernel);
  return module;
}

absl::StatusOr<Target::Object> Target::CompileIn(llvm::LLVMContext& context,
                                                 const ir::Graph& lowered, const DiskCache& cache) {
  llvm::Module& module = Emit(context, lowered);
  if (is_faulty) Sabotage(*module.getFunction(kRegionSymbol));
  const std::string key = cache.is_on() ? DiskCache::KeyOf(module, *machine_) : "";
  if (std::optional<std::string> stored = cache.is_on() ? cache.Find(key) : std::nullopt)
    return Object{*std::move(stored), true};

  std::unique_ptr<llvm::TargetMachine> machine = TakeMachine();
  absl::StatusOr<std::string> bytes = Generate(module, *machine, Output::kObject);
  if (!bytes.ok()) return bytes.status();
  if (cache.is_on()) cache.Store(key, *bytes);
  const std::scoped_lock lock(mutex_);
  idle_machines_.push_back(std::move(machine));
  return Object{*std::move(bytes)};
}

}  // namespace stillframe::codegen::cpu
