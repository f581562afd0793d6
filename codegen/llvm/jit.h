// Links object files into this process with ORC, against the runtime's import table alone.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/device/cpu_device.h"

namespace llvm::orc {
class JITDylib;
}

namespace stillframe::codegen {

class LoadedRegion final : public runtime::CpuProgram {
 public:
  // A `runtime::CpuDevice::Loader`.
  static absl::StatusOr<std::unique_ptr<CpuProgram>> Load(std::string_view object);
  LoadedRegion(const LoadedRegion&) = delete;
  LoadedRegion& operator=(const LoadedRegion&) = delete;
  ~LoadedRegion() override;

 private:
  explicit LoadedRegion(llvm::orc::JITDylib& library) : library_(library) {}

  llvm::orc::JITDylib& library_;
};

}  // namespace stillframe::codegen
