// From LLVM IR to an object file.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace stillframe::codegen {

absl::StatusOr<std::string> GenerateObject(llvm::Module& module, llvm::TargetMachine& machine);

}  // namespace stillframe::codegen
