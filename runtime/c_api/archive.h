// Reads a package's members, and compares each with the manifest.
#pragma once

#include <memory>
#include <string>

#include "runtime/package/manifest.h"

struct zip;

namespace stillframe::runtime {

class Archive {
 public:
  // Every member is checked.
  static absl::StatusOr<Archive> Open(const std::string& path);

  const std::string& manifest_text() const { return manifest_text_; }
  const Manifest& manifest() const { return manifest_; }

  // `bytes` has room for the size that the manifest gives, or is null.
  absl::Status Read(const std::string& member, char* bytes) const;
  absl::StatusOr<std::string> Read(const std::string& member) const;

 private:
  absl::Status ReadManifest();
  // Returns its SHA-256.
  absl::StatusOr<std::string> Unpack(const std::string& member, int64_t size, char* bytes) const;

  std::shared_ptr<zip> zip_;
  std::string manifest_text_;
  Manifest manifest_;
};

}  // namespace stillframe::runtime
