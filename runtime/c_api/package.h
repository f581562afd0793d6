// A package whose code for one target is ready to run.
#pragma once

#include "runtime/c_api/archive.h"
#include "runtime/c_api/function.h"

namespace stillframe::runtime {

class Package {
 public:
  // With no code for this machine it is `Unimplemented`.
  static absl::StatusOr<std::unique_ptr<Package>> Open(const std::string& path,
                                                       const std::string& target);
  ~Package();

  std::string manifest_text;
  Manifest manifest;
  std::string target;
  std::map<std::string, PackagedFunction> functions;

 private:
  absl::Status LoadParameters(const Archive& archive);

  LoadedParameters parameters_;
};

}  // namespace stillframe::runtime
