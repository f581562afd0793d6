// The compiler for the NPU, which is Qualcomm's Hexagon V67 with 128-byte HVX vectors.
//
// The device has no linker, so the result is a flat image that runs at any address. It begins with
// a `firmware::Entry`, and includes what it needs of the firmware's library.
#pragma once

#include <memory>
#include <string>

#include "codegen/llvm/compiler.h"

namespace stillframe::codegen::hexagon {

class Target final : public Compiler {
 public:
  // `linker` is the path of `ld.lld`. Without `has_vectors`, kernels use only the scalar unit,
  // which serves to measure what HVX gains.
  static absl::StatusOr<std::unique_ptr<Target>> Create(std::string linker, bool has_vectors);

 private:
  Target(std::unique_ptr<llvm::TargetMachine> machine, std::string linker, bool has_vectors);
  EmittedKernels Emit(llvm::Module& module, const ir::Graph& lowered) const override;
  absl::StatusOr<std::string> Finish(std::string object) const override;

  std::string linker_;
  bool has_vectors_;
};

}  // namespace stillframe::codegen::hexagon
