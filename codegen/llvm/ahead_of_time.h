// Machine code for a package's graphs, which the C library runs.
#pragma once

#include "codegen/llvm/compiler.h"
#include "codegen/serialize/program.h"

namespace stillframe::codegen {

// As `runtime::EncodeRegions` gives it. With `npu`, what suits that runs there. Nothing can be
// compiled after a wrong guess, so a second region that makes none is there too.
absl::StatusOr<std::string> CompileAheadOfTime(
    const std::vector<std::shared_ptr<const serialize::Program>>& graphs, Compiler& cpu,
    Compiler* npu, bool fastmath);

}  // namespace stillframe::codegen
