// The host's own processor. Its addresses are the host's, so a region that runs on it alone is
// called on its arguments where they lie, with nothing allocated or copied.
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
  // Linking is not the runtime's business.
  using Loader = absl::StatusOr<std::unique_ptr<CpuProgram>> (*)(std::string_view code);

  explicit CpuDevice(Loader loader) : loader_(loader) {}

  absl::StatusOr<Address> Allocate(int64_t bytes, Address owner) override;
  void Free(Address block) override;
  absl::Status CopyIn(Address address, const Strided& array) override;
  absl::Status CopyOut(const Strided& array, Address address) override;
  absl::StatusOr<std::unique_ptr<Program>> Load(std::string_view code) override;
  // It calls on the context by itself, so it has finished when this returns.
  absl::Status Launch(const Program& program, CallContext& context, Address inputs,
                      Address outputs) override;
  absl::StatusOr<Event> Wait(int32_t answer) override;

 private:
  Loader loader_;
  std::map<Address, Address> owners_;
  int64_t exit_ = 0;
};

}  // namespace stillframe::runtime
