// Compiles for an x86-64 processor. Its objects refer only to the runtime's imports.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "codegen/llvm/compiler.h"

namespace stillframe::codegen::cpu {

class Target final : public Compiler {
 public:
  // `cpu` is one of LLVM's names, such as "x86-64-v3", or empty for this machine's processor.
  static absl::StatusOr<std::unique_ptr<Target>> Create(const std::string& cpu = "");
  // Likewise, even if this machine cannot run its code.
  static absl::StatusOr<std::unique_ptr<Target>> CreateForAny(const std::string& cpu);

  std::string cpu() const;
  int vector_bits() const;
  static std::string LlvmVersion();

  // For tests: while it is set, LLVM fails on every graph.
  std::atomic<bool> is_faulty = false;

 private:
  explicit Target(std::unique_ptr<llvm::TargetMachine> machine);
  bool Has(const char* features) const;
  EmittedKernels Emit(llvm::Module& module, const ir::Graph& lowered) const override;
};

}  // namespace stillframe::codegen::cpu
