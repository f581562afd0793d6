// Compiles the checked form of a kernel when an arithmetic error first calls for it.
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
