// From LLVM IR to machine code.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace stillframe::codegen {

enum class Output : uint8_t { kObject, kAssembly };

// Leaves the module optimised.
absl::StatusOr<std::string> Generate(llvm::Module& module, llvm::TargetMachine& machine,
                                     Output output);

}  // namespace stillframe::codegen
