#include "codegen/llvm/backend.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/Mem2Reg.h>

namespace stillframe::codegen {
namespace {

// Kernels arrive vectorised and shared, so a few passes do what -O3 would in a third of the time.
llvm::FunctionPassManager Pipeline(bool is_kernel) {
  llvm::FunctionPassManager passes;
  passes.addPass(llvm::PromotePass());
  passes.addPass(llvm::EarlyCSEPass());
  if (is_kernel) return passes;
  passes.addPass(llvm::InstCombinePass(llvm::InstCombineOptions().setVerifyFixpoint(false)));
  passes.addPass(llvm::SimplifyCFGPass());
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(llvm::LICMPass(llvm::LICMOptions()),
                                                       /*UseMemorySSA=*/true));
  return passes;
}

void Optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  for (llvm::Function& function : module) {
    if (!function.isDeclaration())
      Pipeline(function.hasFnAttribute(llvm::Attribute::StrictFP)).run(function, functions);
  }
}

}  // namespace

absl::StatusOr<std::string> GenerateObject(llvm::Module& module, llvm::TargetMachine& machine) {
  std::string problem;
  llvm::raw_string_ostream problem_stream(problem);
  if (llvm::verifyModule(module, &problem_stream)) return absl::InternalError(problem);
  Optimize(module, machine);

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream object_stream(object);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, object_stream, nullptr,
                                  llvm::CodeGenFileType::ObjectFile)) {
    return absl::InternalError("the target cannot write object files");
  }
  passes.run(module);
  return std::string(object);
}

}  // namespace stillframe::codegen
