// Emits a lowered graph into an LLVM module, as a `runtime::RegionFunction` and its kernels.
//
// This is the entry point for targets. Control flow and scalar code are the same on all of them, so
// a target only has to say how a kernel is emitted.
#pragma once

#include "codegen/ir/graph.h"
#include "codegen/llvm/emitter.h"
#include "codegen/llvm/parts.h"
#include "runtime/imports.h"

namespace stillframe::codegen {

using runtime::kRegionSymbol;

// Emits a `runtime::KernelFunction`. This is the part that differs between targets.
using KernelEmitter = llvm::Function* (*)(llvm::Module&, VectorUnit, const ir::Kernel&);

EmittedKernels EmitRegion(llvm::Module& module, VectorUnit unit, const ir::Graph& graph,
                          KernelEmitter emit_kernel);

}  // namespace stillframe::codegen
