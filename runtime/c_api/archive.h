// Reads the zip archive that holds a package.
//
// Each member is checked against the size and the SHA-256 digest that the manifest lists, and the
// manifest against the digest in the archive's comment. A damaged file is thus refused before any
// of its code runs.
#pragma once

#include <memory>
#include <string>

#include "runtime/package/manifest.h"

struct zip;

namespace stillframe::runtime {

class Archive {
 public:
  // Opens the archive and verifies every member.
  static absl::StatusOr<Archive> Open(const std::string& path);

  const std::string& manifest_text() const { return manifest_text_; }
  const Manifest& manifest() const { return manifest_; }

  // Unpacks and verifies a member. `bytes` must have room for the size that the manifest gives. If
  // it is null, the member is only verified.
  absl::Status Read(const std::string& member, char* bytes) const;
  absl::StatusOr<std::string> Read(const std::string& member) const;

 private:
  absl::Status ReadManifest();
  // Returns the member's SHA-256 digest in hexadecimal.
  absl::StatusOr<std::string> Unpack(const std::string& member, int64_t size, char* bytes) const;

  std::shared_ptr<zip> zip_;
  std::string manifest_text_;
  Manifest manifest_;
};

}  // namespace stillframe::runtime
