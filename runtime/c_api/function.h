// Runs one signature of a package, whose machine code has been loaded for one target.
//
// It does for the C library what frame_eval does for Python: it checks the inputs, passes them to a
// region and builds the outputs. There is no interpreter to deoptimise to, so when a speculation
// fails, a more general region is run from the start.
#pragma once

#include "runtime/c_api/tensors.h"
#include "runtime/device/offload.h"
#include "runtime/package/code.h"

namespace stillframe::runtime {

// A constant array that is stored in the package, such as a model's weights.
struct LoadedParameter {
  OwnedData memory;
  HostArray array;
  // Keeps a copy on the NPU between calls. It is null for other targets.
  std::unique_ptr<Resident> resident;
};
using LoadedParameters = std::map<std::string, LoadedParameter>;

class PackagedFunction {
 public:
  // `signature` and `parameters` must outlive the result.
  static absl::StatusOr<PackagedFunction> Load(const Manifest::Signature& signature,
                                               std::string_view code,
                                               const LoadedParameters& parameters);

  // Returns `Aborted` where the original Python function would have raised.
  absl::StatusOr<std::vector<OwnedTensor>> Run(absl::Span<const DLTensor> inputs) const;

 private:
  struct Region {
    StoredRegion stored;
    std::vector<HostArray> parameters = {};
    std::unique_ptr<CpuProgram> program = nullptr;
    std::unique_ptr<OffloadedRegion> offloaded = nullptr;
  };

  explicit PackagedFunction(const Manifest::Signature& signature) : signature_(signature) {}

  // Returns the number of the exit that the region has taken.
  absl::StatusOr<int64_t> RunRegion(const Region& region, absl::Span<const HostArray> arguments,
                                    CallContext& context, int64_t* outputs) const;
  absl::StatusOr<std::vector<OwnedTensor>> TakeOutputs(int64_t* slots) const;

  const Manifest::Signature& signature_;
  std::vector<Region> regions_;
};

}  // namespace stillframe::runtime
