// Implements `Device` for the host's own processor.
//
// It runs the operations that an offloaded region leaves to the CPU. Its addresses are the host's,
// so a region that runs on the CPU alone does not need this interface. Its `CpuProgram` is called
// directly on the arguments, with nothing allocated or copied.
#pragma once

#include <map>

#include "runtime/device/device.h"

namespace stillframe::runtime {

class CpuProgram : public Program {
 public:
  RegionFunction function() const { return function_; }

 protected:
  RegionFunction function_ = nullptr;
};

class CpuDevice final : public Device {
 public:
  // The caller supplies the linker, since the runtime does not depend on LLVM.
  using Loader = absl::StatusOr<std::unique_ptr<CpuProgram>> (*)(std::string_view code);

  explicit CpuDevice(Loader loader) : loader_(loader) {}

  absl::StatusOr<Address> Allocate(int64_t bytes, Address owner) override;
  void Free(Address block) override;
  absl::Status CopyIn(Address address, const Strided& array) override;
  absl::Status CopyOut(const Strided& array, Address address) override;
  absl::StatusOr<std::unique_ptr<Program>> Load(std::string_view code) override;
  // The program calls the context directly and makes no requests, so it has finished when this
  // returns.
  absl::Status Launch(const Program& program, CallContext& context, Address inputs,
                      Address outputs) override;
  absl::StatusOr<Event> Wait(int32_t answer) override;

 private:
  Loader loader_;
  std::map<Address, Address> owners_;
  int64_t exit_ = 0;
};

}  // namespace stillframe::runtime
