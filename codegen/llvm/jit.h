// Links object files into this process with ORC, against the runtime's import table alone.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/call_context.h"

namespace llvm::orc {
class JITDylib;
}

namespace stillframe::codegen {

// Destroying it frees the machine code.
class LoadedRegion {
 public:
  static absl::StatusOr<std::unique_ptr<LoadedRegion>> Load(const std::string& object);
  LoadedRegion(const LoadedRegion&) = delete;
  LoadedRegion& operator=(const LoadedRegion&) = delete;
  ~LoadedRegion();

  runtime::RegionFunction function() const { return function_; }

 private:
  explicit LoadedRegion(llvm::orc::JITDylib& library) : library_(library) {}

  llvm::orc::JITDylib& library_;
  runtime::RegionFunction function_ = nullptr;
};

}  // namespace stillframe::codegen
