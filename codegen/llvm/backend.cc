#include "codegen/llvm/backend.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "codegen/llvm/split_function.h"

namespace stillframe::codegen {
namespace {

// Kernels arrive already vectorised and free of common subexpressions, so a few passes achieve what
// -O3 would in a third of the time.
llvm::FunctionPassManager Pipeline(bool is_kernel) {
  llvm::FunctionPassManager passes;

  passes.addPass(llvm::EarlyCSEPass());
  if (is_kernel) return passes;
  passes.addPass(llvm::InstCombinePass(llvm::InstCombineOptions().setVerifyFixpoint(false)));
  passes.addPass(llvm::SimplifyCFGPass());
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(llvm::LICMPass(llvm::LICMOptions()),
                                                       /*UseMemorySSA=*/true));
  return passes;
}

// LLVM is linked statically, so no other user of it in the process is affected.
void SetOptions() {
  const auto set = [](llvm::StringRef name, llvm::StringRef value) {
    if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
      option->addOccurrence(0, name, value);
  };
  // Without this, register allocation takes seconds for a loop with a hundred constants.
  set("huge-size-for-split", "50");
  // This pass miscompiles a product that wraps and is then shifted right.
  set("hexagon-vector-combine", "false");
  // The software pipeliner loses an HVX mask in a loop of very few iterations. x86 does not use it.
  set("enable-pipeliner", "false");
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
  const auto is_kernel = [](const llvm::Function& function) {
    return function.hasFnAttribute(llvm::Attribute::StrictFP);
  };
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) Pipeline(is_kernel(function)).run(function, functions);
  }
}

}  // namespace

void Prepare(llvm::Module& module) {
  for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(module))) {
    if (function->isDeclaration()) continue;
    llvm::SmallVector<llvm::AllocaInst*> variables;
    for (llvm::Instruction& instruction : function->getEntryBlock()) {
      auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
      if (variable != nullptr && llvm::isAllocaPromotable(variable)) variables.push_back(variable);
    }
    llvm::DominatorTree dominators(*function);
    llvm::PromoteMemToReg(variables, dominators);
    // Only regions and the bodies of parallel loops return a struct: their exit and their work.
    if (function->getReturnType()->isStructTy()) SplitIfLarge(*function);
  }
}

absl::StatusOr<std::string> Generate(llvm::Module& module, llvm::TargetMachine& machine,
                                     Output output, Effort effort) {
  static std::once_flag once;
  std::call_once(once, SetOptions);
  std::string problem;
  llvm::raw_string_ostream problem_stream(problem);
  if (llvm::verifyModule(module, &problem_stream)) return absl::InternalError(problem);
  const absl::Cleanup restore = [&machine, level = machine.getOptLevel()] {
    machine.setOptLevel(level);
  };
  machine.setFastISel(effort != Effort::kFull);
  if (effort == Effort::kLeast) {
    machine.setOptLevel(llvm::CodeGenOptLevel::None);
  } else {
    Optimize(module, machine);
  }

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream object_stream(object);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, object_stream, nullptr,
                                  output == Output::kObject
                                      ? llvm::CodeGenFileType::ObjectFile
                                      : llvm::CodeGenFileType::AssemblyFile)) {
    return absl::InternalError("the target cannot write object files");
  }
  passes.run(module);
  return std::string(object);
}

}  // namespace stillframe::codegen
