// Opens a package for the C library: it chooses a target, reads the parameters and loads the
// machine code of every signature. This is the object behind an `sf_package` handle.
#pragma once

#include "runtime/c_api/archive.h"
#include "runtime/c_api/function.h"

namespace stillframe::runtime {

class Package {
 public:
  // An empty `target` chooses the best one. Returns `Unimplemented` if the package has no code that
  // this machine can run.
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
