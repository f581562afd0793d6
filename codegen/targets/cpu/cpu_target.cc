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
#include "codegen/llvm/region_emitter.h"
#include "codegen/targets/cpu/kernel_emitter.h"
#include "runtime/status.h"

namespace stillframe::codegen::cpu {
namespace {

// Provokes a fatal error in LLVM, by inserting an intrinsic of another architecture.
void Sabotage(llvm::Function& function) {
  llvm::IRBuilder<> builder(function.getEntryBlock().getTerminator());
  builder.CreateCall(
      function.getParent()->getOrInsertFunction("llvm.aarch64.clrex", builder.getVoidTy()));
}

// The loader looks up only a region's function. So the checked kernel comes with a dummy region,
// which returns the kernel's address in place of an exit.
void EmitAddressOfCheckedKernel(llvm::Module& module, VectorUnit unit, const ir::Kernel& kernel) {
  llvm::Function* checked = EmitCheckedKernel(module, unit, kernel);
  Emitter emit(module, unit);
  llvm::Type* integer = emit.getInt64Ty();
  emit.BeginFunction(kRegionSymbol, llvm::StructType::get(integer, integer),
                     {emit.getPtrTy(), emit.getPtrTy(), emit.getPtrTy()})
      ->setLinkage(llvm::Function::ExternalLinkage);
  std::array<llvm::Value*, 2> outcome = {emit.CreatePtrToInt(checked, integer), emit.getInt64(0)};
  emit.CreateAggregateRet(outcome.data(), outcome.size());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> Target::CreateForAny(const std::string& cpu) {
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
  if (!cpu.empty() && !created->Has("+64bit"))
    return absl::NotFoundError("it is no 64-bit processor");
  return created;
}

absl::StatusOr<std::unique_ptr<Target>> Target::Create(const std::string& cpu) {
  SF_LET(created, CreateForAny(cpu));
  if (cpu.empty()) return created;
  for (const auto& [name, present] : llvm::sys::getHostCPUFeatures()) {
    const bool is_used = name.starts_with("avx") || name.starts_with("sse") ||
                         name.starts_with("bmi") || name.starts_with("fma") || name == "xop" ||
                         name == "tbm" || name == "gfni";
    if (!present && is_used && created->Has(("+" + name).str().c_str()))
      return absl::FailedPreconditionError(("this processor lacks its " + name).str());
  }
  return created;
}

Target::Target(std::unique_ptr<llvm::TargetMachine> machine) : Compiler(std::move(machine)) {}

bool Target::Has(const char* features) const {
  return machine().getMCSubtargetInfo()->checkFeatures(features);
}

std::string Target::cpu() const { return machine().getTargetCPU().str(); }

int Target::vector_bits() const {
  if (Has("+avx512f,+avx512bw,+avx512dq,+avx512vl")) return 512;
  return Has("+avx2,+fma") ? 256 : 128;
}

std::string Target::LlvmVersion() { return LLVM_VERSION_STRING; }

EmittedKernels Target::Emit(llvm::Module& module, const ir::Graph& lowered) const {
  const VectorUnit unit = {
      .bits = vector_bits(),
      .has_fma = vector_bits() > 128,
      .emulates_fma = lowered.has_host_loops && __builtin_cpu_supports("fma") != 0};
  EmittedKernels kernels;
  if (lowered.checked_kernel != nullptr) {
    EmitAddressOfCheckedKernel(module, unit, *lowered.checked_kernel);
  } else {
    kernels = EmitRegion(module, unit, lowered, EmitKernel);
  }
  if (is_faulty) Sabotage(*module.getFunction(kRegionSymbol));
  return kernels;
}

}  // namespace stillframe::codegen::cpu
