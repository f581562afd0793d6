// Turns a lowered graph into machine code for an x86-64 processor.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "codegen/graph/graph.h"

namespace llvm {
class TargetMachine;
}

namespace stillframe::codegen::cpu {

class Target {
 public:
  // `cpu` is one of LLVM's names, such as "x86-64-v3", or empty for this machine's processor.
  static absl::StatusOr<std::unique_ptr<Target>> Create(const std::string& cpu = "");
  ~Target();

  // Returns an object file that refers only to the runtime's imports.
  absl::StatusOr<std::string> Compile(const ir::Graph& lowered);

  std::string cpu() const;
  int vector_bits() const;
  static std::string LlvmVersion();

 private:
  explicit Target(std::unique_ptr<llvm::TargetMachine> machine);
  bool Has(const char* features) const;

  std::unique_ptr<llvm::TargetMachine> machine_;
  std::mutex mutex_;
};

}  // namespace stillframe::codegen::cpu
