// Runs a region on the NPU as if it ran on the host, with the host's arrays and `CallContext`.
//
// A call copies the arguments to the device, launches the program, and fetches the results. In
// between, it serves the program's requests: polls, arithmetic errors, and the operations that the
// NPU leaves to the CPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/device/arguments.h"

namespace stillframe::runtime {

class OffloadedRegion {
 public:
  // `code` is the image for the NPU, and `pieces` has the CPU's code for each of the plan's pieces.
  static absl::StatusOr<std::unique_ptr<OffloadedRegion>> Create(
      OffloadPlan plan, std::string code, const std::vector<std::string>& pieces,
      CpuDevice::Loader loader);

  const OffloadPlan& plan() const { return plan_; }

  // Returns the exit that the region has taken. The slots are as for a `RegionFunction`, and
  // `arrays` has one array for each of the plan's inputs. After a failure no argument has changed,
  // and the device is still usable unless it was the cause.
  absl::StatusOr<int64_t> Run(NpuDevice& device, CallContext& context,
                              std::vector<HostArray> arrays, const int64_t* inputs,
                              int64_t* outputs);

 private:
  class Call;

  OffloadedRegion(OffloadPlan plan, std::string code, CpuDevice::Loader loader)
      : plan_(std::move(plan)), code_(std::move(code)), cpu_(loader) {}

  OffloadPlan plan_;
  std::string code_;
  CpuDevice cpu_;
  std::vector<std::unique_ptr<Program>> pieces_;
  std::weak_ptr<NpuDevice> loaded_on_;
  std::shared_ptr<Program> program_;
};

}  // namespace stillframe::runtime
