#include "codegen/llvm/region_emitter.h"

#include "codegen/ir/functions.h"
#include "codegen/llvm/function_emitter.h"
#include "runtime/direct_calls.h"

namespace stillframe::codegen {
namespace {

// Emits the one entry by which the host can run any of the functions.
llvm::Function* EmitDispatcher(Emitter& emit, llvm::ArrayRef<llvm::Function*> functions) {
  const llvm::FunctionType* type = functions[0]->getFunctionType();
  llvm::Function* entry = emit.BeginFunction("", type->getReturnType(), type->params());
  const auto arguments = llvm::to_vector_of<llvm::Value*>(llvm::make_pointer_range(entry->args()));
  llvm::Value* wanted =
      emit.LoadScalar(DType::kInt64, emit.SlotAt(entry->getArg(2), runtime::kSlotOfFunction));
  for (size_t number = 0; number + 1 < functions.size(); ++number) {
    llvm::BasicBlock* next = emit.NewBlock();
    emit.GoOnIf(emit.CreateICmpEQ(wanted, emit.getInt64(number)), next);
    emit.CreateRet(emit.CreateCall(functions[number], arguments));
    emit.SetInsertPoint(next);
  }
  emit.CreateRet(emit.CreateCall(functions.back(), arguments));
  return entry;
}

}  // namespace

EmittedKernels EmitRegion(llvm::Module& module, VectorUnit unit, const ir::Graph& graph,
                          KernelEmitter emit_kernel) {
  KernelTable kernels(emit_kernel);
  SharedFastPaths shared(module, unit);
  llvm::SmallVector<llvm::Function*> functions;
  for (const ir::Region* body : FunctionsOf(graph)) {
    functions.push_back(FunctionEmitter(module, unit, kernels, graph)
                            .EmitFunction(static_cast<int>(functions.size()), *body, shared));
  }
  for (int number = 1; number < std::ssize(functions); ++number) {
    if (llvm::Function* declared = module.getFunction(FunctionEmitter::DeclaredName(number))) {
      declared->replaceAllUsesWith(functions[number]);
      declared->eraseFromParent();
    }
  }
  Emitter emit(module, unit);
  llvm::Function* entry = functions.size() == 1 ? functions[0] : EmitDispatcher(emit, functions);
  entry->setName(kRegionSymbol);
  entry->setLinkage(llvm::Function::ExternalLinkage);
  return kernels.All();
}

}  // namespace stillframe::codegen
