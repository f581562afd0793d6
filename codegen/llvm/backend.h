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

// Turns variables into values, and cuts up a large region.
void Prepare(llvm::Module& module);

// Takes a prepared module, and leaves it optimised.
absl::StatusOr<std::string> Generate(llvm::Module& module, llvm::TargetMachine& machine,
                                     Output output);

}  // namespace stillframe::codegen
