// Compiles the graphs of a package to machine code ahead of time.
//
// The C library (runtime/c_api) has no LLVM, so it can run only code that is stored in the package.
// Nothing can be compiled after a wrong guess either. If the first region makes guesses, a second
// one that makes none is therefore stored with it.
#pragma once

#include "codegen/llvm/compiler.h"
#include "codegen/serialize/program.h"

namespace stillframe::codegen {

// Returns the regions in the format of `runtime::EncodeRegions`. If `npu` is given, a region that
// is worth offloading is compiled for it.
absl::StatusOr<std::string> CompileAheadOfTime(
    const std::vector<std::shared_ptr<const serialize::Program>>& graphs, Compiler& cpu,
    Compiler* npu, bool fastmath);

}  // namespace stillframe::codegen
