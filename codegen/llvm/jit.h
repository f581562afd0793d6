// Links object files into this process with ORC.
//
// Their symbols are resolved against the runtime's import table alone. An object therefore holds no
// address of the process, and can equally come from the disk cache or a package.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/device/cpu_device.h"

namespace llvm::orc {
class JITDylib;
}

namespace stillframe::codegen {

// The machine code of one region. Destroying it unloads the code.
class LoadedRegion final : public runtime::CpuProgram {
 public:
  // Takes an object file or a bundle (see parts.h). It serves as a `runtime::CpuDevice::Loader`.
  static absl::StatusOr<std::unique_ptr<CpuProgram>> Load(std::string_view object);
  LoadedRegion(const LoadedRegion&) = delete;
  LoadedRegion& operator=(const LoadedRegion&) = delete;
  ~LoadedRegion() override;

 private:
  explicit LoadedRegion(llvm::orc::JITDylib& library) : library_(library) {}

  llvm::orc::JITDylib& library_;
};

}  // namespace stillframe::codegen
