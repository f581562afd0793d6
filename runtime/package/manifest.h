// A package's manifest, as docs/packages.md specifies it. Python and the C library both check it
// here.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/dtype.h"

namespace stillframe::runtime {

inline constexpr int64_t kLargestManifest = 4 << 20;
// Beyond so many bytes, an archive may unpack to so many times its size.
inline constexpr int64_t kUnpackedAnyway = 64 << 20;
inline constexpr int64_t kMostExpansion = 100;

struct TensorSpec {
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
    std::vector<int> order;
  };
  struct Signature {
    std::vector<TensorSpec> inputs;
    std::vector<TensorSpec> outputs;
    std::map<std::string, std::string> code;  // For each target, the member that describes it.
  };

  static absl::StatusOr<Manifest> Parse(std::string_view text);

  std::string default_signature;
  std::map<std::string, Signature> signatures;
  std::map<std::string, Parameter> parameters;
  std::map<std::string, Member> members;
};

}  // namespace stillframe::runtime
