// What a package's JSON documents have in common.
#pragma once

#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "runtime/dtype.h"

namespace stillframe::runtime {

using Json = nlohmann::json;

inline constexpr int kPackageFormat = 1;

// A reader looks at so many fields that it throws this, as the library throws for a wrong type.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void Require(bool holds, std::string_view complaint) {
  if (!holds) throw Malformed(std::string(complaint));
}

// Makes either kind of exception into a status about `subject`.
absl::Status Reading(std::string_view subject, absl::FunctionRef<void()> read);

// An object whose "format" this release reads.
Json ParseDocument(std::string_view text, size_t most_bytes, int deepest);
std::string Dump(const Json& document);

const Json::array_t& ListAt(const Json& object, const char* key);
const std::string& TextOf(const Json& text);
int64_t IntegerOf(const Json& number, int64_t low = INT64_MIN, int64_t high = INT64_MAX);

// As NumPy names it.
std::string NameOf(DType dtype);
DType DTypeNamed(std::string_view name);

}  // namespace stillframe::runtime
