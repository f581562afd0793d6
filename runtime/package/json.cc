#include "runtime/package/json.h"

#include <algorithm>

namespace stillframe::runtime {
namespace {

// In the order of `DType`.
constexpr std::array<std::string_view, kDTypeCount> kNumpyNames = {
    "bool",   "int8",   "int16",   "int32",   "int64",   "uint8",     "uint16",
    "uint32", "uint64", "float32", "float64", "float16", "complex64", "complex128"};

// This runs before parsing, since each open bracket costs the parser about a hundred bytes.
void RequireShallow(std::string_view text, int deepest) {
  int64_t depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size() && depth <= deepest; ++i) {
    if (text[i] == '\\')
      ++i;
    else if (text[i] == '"')
      is_quoted = !is_quoted;
    else if (!is_quoted && (text[i] == '[' || text[i] == '{'))
      ++depth;
    else if (!is_quoted && (text[i] == ']' || text[i] == '}'))
      --depth;
  }
  Require(depth <= deepest, "it is nested more than " + std::to_string(deepest) + " deep");
}

}  // namespace

absl::Status Reading(std::string_view subject, absl::FunctionRef<void()> read) {
  constexpr size_t kLongestCause = 300;
  std::string cause;
  try {
    read();
    return absl::OkStatus();
  } catch (const Malformed& error) {
    cause = error.what();
  } catch (const Json::exception& error) {
    cause = error.what();
    cause.erase(0, cause.find("] ") + 2);
  }
  return absl::InvalidArgumentError(std::string(subject) +
                                    " is refused: " + cause.substr(0, kLongestCause));
}

Json ParseDocument(std::string_view text, size_t most_bytes, int deepest) {
  Require(text.size() <= most_bytes,
          "it is larger than " + std::to_string(most_bytes >> 20) + " MiB");
  RequireShallow(text, deepest);
  Json document = Json::parse(text);
  const int64_t format = IntegerOf(document.at("format"), 1);
  Require(format <= kPackageFormat, "it has format " + std::to_string(format) +
                                        ", and this release reads up to " +
                                        std::to_string(kPackageFormat) + "; upgrade Stillframe");
  return document;
}

std::string Dump(const Json& document) {
  return document.dump(-1, ' ', false, Json::error_handler_t::replace);
}

const Json::array_t& ListAt(const Json& object, const char* key) {
  return object.at(key).get_ref<const Json::array_t&>();
}

const std::string& TextOf(const Json& text) { return text.get_ref<const std::string&>(); }

int64_t IntegerOf(const Json& number, int64_t low, int64_t high) {
  Require(number.is_number_integer(), "an integer is expected");
  const auto integer = number.get<int64_t>();
  Require(integer >= low && integer <= high && (integer >= 0 || !number.is_number_unsigned()),
          "an integer is out of range");
  return integer;
}

std::string NameOf(DType dtype) { return std::string(kNumpyNames[static_cast<int>(dtype)]); }

DType DTypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kNumpyNames, name);
  if (found != kNumpyNames.end()) return static_cast<DType>(found - kNumpyNames.begin());
  throw Malformed("there is no dtype `" + std::string(name) + "`");
}

}  // namespace stillframe::runtime
