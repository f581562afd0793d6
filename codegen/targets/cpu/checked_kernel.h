// Compiles the checked form of a kernel on demand.
//
// The checked form finds out which step of a fused kernel has raised an arithmetic error; see
// runtime/kernels/error_tracking.h. Most kernels never have an error, so it is not compiled until
// the first one occurs.
#pragma once

#include <memory>

#include "codegen/ir/kernel.h"
#include "codegen/llvm/compiler.h"
#include "runtime/kernels/error_tracking.h"

namespace stillframe::codegen::cpu {

// The compiler must outlive the result.
std::unique_ptr<runtime::CheckedKernel> CheckOnDemand(Compiler& compiler, const DiskCache& cache,
                                                      std::shared_ptr<const ir::Kernel> kernel);

}  // namespace stillframe::codegen::cpu
