// Compiles for Qualcomm's Hexagon V67 with 128-byte HVX. Its objects are flat images that begin
// with a `firmware::Entry`, hold the firmware's library, and run at any address.
#pragma once

#include <memory>
#include <string>

#include "codegen/llvm/compiler.h"

namespace stillframe::codegen::hexagon {

class Target final : public Compiler {
 public:
  // `linker` is the path of `ld.lld`. Without `has_vectors`, kernels keep to the scalar unit, to
  // show what HVX gains.
  static absl::StatusOr<std::unique_ptr<Target>> Create(std::string linker, bool has_vectors);

 private:
  Target(std::unique_ptr<llvm::TargetMachine> machine, std::string linker, bool has_vectors);
  EmittedKernels Emit(llvm::Module& module, const ir::Graph& lowered) const override;
  absl::StatusOr<std::string> Finish(std::string object) const override;

  std::string linker_;
  bool has_vectors_;
};

}  // namespace stillframe::codegen::hexagon
