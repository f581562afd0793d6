// Parses and validates a package's manifest, as docs/packages.md specifies it.
//
// Python and the C library both use this code, so they accept exactly the same manifests.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/dtype.h"

namespace stillframe::runtime {

inline constexpr int64_t kLargestManifest = 4 << 20;
// As a defence against zip bombs, an archive may unpack to at most `kUnpackedAllowance` bytes plus
// `kMostExpansion` times its own size.
inline constexpr int64_t kUnpackedAllowance = 64 << 20;
inline constexpr int64_t kMostExpansion = 100;

struct TensorSpec {
  // In a shape, this marks an axis whose length may differ from call to call.
  static constexpr int64_t kOpen = -1;

  std::string name;
  DType dtype = DType::kFloat64;
  std::vector<int64_t> shape;
  bool is_written = false;
};

struct Manifest {
  struct Member {
    int64_t size;
    std::string sha256;
  };
  struct Parameter {
    TensorSpec spec;
    std::string member;
    std::vector<int> order;  // The axes, from the largest stride to the smallest.
  };
  struct Signature {
    std::vector<TensorSpec> inputs;
    std::vector<TensorSpec> outputs;
    std::map<std::string, std::string> code;  // For each target, the member with its machine code.
  };

  static absl::StatusOr<Manifest> Parse(std::string_view text);

  std::string default_signature;
  std::map<std::string, Signature> signatures;
  std::map<std::string, Parameter> parameters;
  std::map<std::string, Member> members;
};

}  // namespace stillframe::runtime
