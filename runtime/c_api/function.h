// One signature of a package, loaded for one target.
#pragma once

#include "runtime/c_api/tensors.h"
#include "runtime/device/offload.h"
#include "runtime/package/code.h"

namespace stillframe::runtime {

struct LoadedParameter {
  OwnedData memory;
  HostArray array;
  std::unique_ptr<Resident> resident;
};
using LoadedParameters = std::map<std::string, LoadedParameter>;

class PackagedFunction {
 public:
  // The signature and the parameters outlive it.
  static absl::StatusOr<PackagedFunction> Load(const Manifest::Signature& signature,
                                               std::string_view code,
                                               const LoadedParameters& parameters);

  // A failure of the function's own is `Aborted`.
  absl::StatusOr<std::vector<OwnedTensor>> Run(absl::Span<const DLTensor> inputs) const;

 private:
  struct Region {
    StoredRegion stored;
    std::vector<HostArray> parameters = {};
    std::unique_ptr<CpuProgram> program = nullptr;
    std::unique_ptr<OffloadedRegion> offloaded = nullptr;
  };

  explicit PackagedFunction(const Manifest::Signature& signature) : signature_(signature) {}

  // Returns the exit.
  absl::StatusOr<int64_t> RunRegion(const Region& region, absl::Span<const HostArray> arguments,
                                    CallContext& context, int64_t* outputs) const;
  absl::StatusOr<std::vector<OwnedTensor>> TakeOutputs(int64_t* slots) const;

  const Manifest::Signature& signature_;
  std::vector<Region> regions_;
};

}  // namespace stillframe::runtime
