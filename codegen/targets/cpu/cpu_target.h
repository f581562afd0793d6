// The compiler for x86-64 processors.
//
// It sets LLVM up for one processor, and chooses the width of vectors from its features. The object
// files refer to nothing but the runtime's imports, so they can be cached or put in a package.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "codegen/llvm/compiler.h"

namespace stillframe::codegen::cpu {

class Target final : public Compiler {
 public:
  // `cpu` is one of LLVM's names, such as "x86-64-v3", or empty for this machine's processor. It
  // fails if this machine could not run the code.
  static absl::StatusOr<std::unique_ptr<Target>> Create(const std::string& cpu = "");
  // The same without that check, for code that is to run elsewhere.
  static absl::StatusOr<std::unique_ptr<Target>> CreateForAny(const std::string& cpu);

  std::string cpu() const;
  int vector_bits() const;
  static std::string LlvmVersion();

  // Tests set this to make LLVM fail on every graph.
  std::atomic<bool> is_faulty = false;

 private:
  explicit Target(std::unique_ptr<llvm::TargetMachine> machine);
  bool Has(const char* features) const;
  EmittedKernels Emit(llvm::Module& module, const ir::Graph& lowered) const override;
};

}  // namespace stillframe::codegen::cpu
