#include "codegen/targets/hexagon/hexagon_target.h"

#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include "codegen/llvm/region_emitter.h"
#include "codegen/targets/hexagon/kernels.h"
#include "codegen/targets/hexagon/link.h"
#include "runtime/device/protocol.h"

namespace stillframe::codegen::hexagon {
namespace {

// Wraps the region in a function that returns only the exit. The firmware could not call the region
// itself, since C and LLVM return a struct of two results in different ways.
void EmitEntry(llvm::Module& module, VectorUnit unit) {
  Emitter emit(module, unit);
  llvm::Function* region = module.getFunction(kRegionSymbol);
  region->setLinkage(llvm::Function::InternalLinkage);
  llvm::Function* entry =
      emit.BeginFunction(kEntrySymbol, emit.getInt32Ty(), region->getFunctionType()->params());
  entry->setLinkage(llvm::Function::ExternalLinkage);
  entry->setSection(kEntrySection);
  llvm::Value* outcome =
      emit.CreateCall(region, {entry->getArg(0), entry->getArg(1), entry->getArg(2)});
  emit.CreateRet(emit.CreateTrunc(emit.CreateExtractValue(outcome, 0), emit.getInt32Ty()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> Target::Create(std::string linker, bool has_vectors) {
  LLVMInitializeHexagonTargetInfo();
  LLVMInitializeHexagonTarget();
  LLVMInitializeHexagonTargetMC();
  LLVMInitializeHexagonAsmPrinter();
  const llvm::Triple triple("hexagon-unknown-linux-musl");
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) return absl::InternalError(error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  std::unique_ptr<llvm::TargetMachine> machine(target->createTargetMachine(
      triple, "hexagonv67", has_vectors ? "+hvxv67,+hvx-length128b" : "", options,
      llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
  return std::unique_ptr<Target>(new Target(std::move(machine), std::move(linker), has_vectors));
}

Target::Target(std::unique_ptr<llvm::TargetMachine> machine, std::string linker, bool has_vectors)
    : Compiler(std::move(machine)), linker_(std::move(linker)), has_vectors_(has_vectors) {}

EmittedKernels Target::Emit(llvm::Module& module, const ir::Graph& lowered) const {
  const VectorUnit unit = {.bits = 8 * runtime::protocol::kVectorBytes, .is_npu = true};
  EmittedKernels kernels =
      EmitRegion(module, unit, lowered, has_vectors_ ? EmitKernel : EmitScalarKernel);
  EmitEntry(module, unit);
  for (llvm::Function& function : module) {
    if (function.isIntrinsic()) continue;
    function.removeFnAttr(llvm::Attribute::NonLazyBind);
    function.setDSOLocal(true);
  }
  return kernels;
}

absl::StatusOr<std::string> Target::Finish(std::string object) const {
  return Link(linker_, object);
}

}  // namespace stillframe::codegen::hexagon
