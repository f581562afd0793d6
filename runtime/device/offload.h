// Runs a region on the NPU as if it ran here: on the host's arrays, with the host's context.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/device/arguments.h"

namespace stillframe::runtime {

class OffloadedRegion {
 public:
  // There is code for each of the plan's pieces.
  static absl::StatusOr<std::unique_ptr<OffloadedRegion>> Create(
      OffloadPlan plan, std::string code, const std::vector<std::string>& pieces,
      CpuDevice::Loader loader);

  const OffloadPlan& plan() const { return plan_; }

  // The slots are a `RegionFunction`'s, and `arrays` those of the plan's inputs. Returns the exit.
  // After a failure nothing has changed, and the device is still there unless it is the cause.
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
