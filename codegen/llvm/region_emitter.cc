#include "codegen/llvm/region_emitter.h"

#include "codegen/llvm/function_emitter.h"

namespace stillframe::codegen {

EmittedKernels EmitRegion(llvm::Module& module, VectorUnit unit, const ir::Graph& graph,
                          KernelEmitter emit_kernel) {
  KernelTable kernels(emit_kernel);
  FunctionEmitter(module, unit, kernels, graph).EmitRegion();
  return kernels.All();
}

}  // namespace stillframe::codegen
