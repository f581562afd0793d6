// Provides checked access to a package's JSON documents, such as its manifest and its graphs.
//
// A package may be damaged or hostile, so sizes, nesting, types and ranges are all checked.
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

// A reader checks too many fields to pass a status up from each, so it throws this. The JSON
// library likewise throws for a wrong type.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void Require(bool holds, std::string_view complaint) {
  if (!holds) throw Malformed(std::string(complaint));
}

// Runs `read`, and turns either kind of exception into a status whose message names `subject`.
absl::Status Reading(std::string_view subject, absl::FunctionRef<void()> read);

// Parses a JSON object within these limits, and requires a "format" that this release can read.
Json ParseDocument(std::string_view text, size_t most_bytes, int deepest);
std::string Dump(const Json& document);

const Json::array_t& ListAt(const Json& object, const char* key);
const std::string& TextOf(const Json& text);
int64_t IntegerOf(const Json& number, int64_t low = INT64_MIN, int64_t high = INT64_MAX);

// These convert between a dtype and NumPy's name for it.
std::string NameOf(DType dtype);
DType DTypeNamed(std::string_view name);

}  // namespace stillframe::runtime
