// Optimises an LLVM module and generates its machine code.
//
// The graph has been optimised and vectorised before it gets here, so only a few of LLVM's passes
// run. There are two steps so that parts.h can cut a module into parts between them.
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

// How hard LLVM works on a module. Code that spends its time in calls gains little from that.
enum class Effort : uint8_t {
  kFull,
  kFastSelection,  // It selects instructions the quick way, which saves a third of the time.
  kLeast,          // It optimises nothing, which saves four fifths.
};

// Promotes stack variables to SSA values, and splits the function of a large region.
void Prepare(llvm::Module& module);

// Verifies a prepared module, optimises it in place, and returns the object file or the assembly.
absl::StatusOr<std::string> Generate(llvm::Module& module, llvm::TargetMachine& machine,
                                     Output output, Effort effort = Effort::kFull);

}  // namespace stillframe::codegen
