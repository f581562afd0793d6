#include "runtime/package/manifest.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "runtime/package/json.h"
#include "runtime/status.h"

namespace stillframe::runtime {
namespace {

constexpr int kDeepestManifest = 32;
constexpr size_t kMostMembers = 10'000;
constexpr int64_t kMostUnpacked = int64_t{16} << 30;

const Json::object_t& TableAt(const Json& object, const char* key) {
  return object.at(key).get_ref<const Json::object_t&>();
}

bool StaysInside(const std::string& path) {
  const std::vector<std::string> parts = absl::StrSplit(path, '/');
  return std::ranges::none_of(
             parts,
             [](const std::string& part) { return part.empty() || part == "." || part == ".."; }) &&
         std::ranges::none_of(path, [](char letter) {
           return letter == '\\' || letter == ':' || absl::ascii_iscntrl(letter);
         });
}

std::map<std::string, Manifest::Member> ReadMembers(const Json& document) {
  std::map<std::string, Manifest::Member> members;
  int64_t total = 0;
  for (const auto& [path, entry] : TableAt(document, "members")) {
    Require(StaysInside(path), "the path `" + path + "` leaves the archive");
    const int64_t size = IntegerOf(entry.at("size"), 0);
    Require(size <= kMostUnpacked - total,
            "its members are larger than " + std::to_string(kMostUnpacked >> 30) + " GiB");
    total += size;
    members[path] = {size, TextOf(entry.at("sha256"))};
  }
  Require(members.size() <= kMostMembers,
          "it has more than " + std::to_string(kMostMembers) + " members");
  return members;
}

TensorSpec ReadSpec(const std::string& name, const Json& entry) {
  TensorSpec spec = {
      name, DTypeNamed(TextOf(entry.at("dtype"))), {}, entry.value("written", false)};
  for (const Json& extent : ListAt(entry, "shape"))
    spec.shape.push_back(extent.is_null() ? TensorSpec::kOpen : IntegerOf(extent, 0));
  Require(spec.shape.size() <= kMaxRank, "`" + name + "` has too many axes");
  const bool is_pythons =
      spec.dtype == DType::kBool || spec.dtype == DType::kInt64 || spec.dtype == DType::kFloat64;
  Require(!entry.value("python", false) || (is_pythons && spec.shape.empty()),
          "`" + name + "` can be no number of Python's");
  return spec;
}

std::vector<TensorSpec> ReadSpecs(const Json::array_t& entries) {
  std::vector<TensorSpec> specs;
  std::set<std::string> names;
  for (const Json& entry : entries) {
    specs.push_back(ReadSpec(TextOf(entry.at("name")), entry));
    Require(names.insert(specs.back().name).second, "two are named `" + specs.back().name + "`");
  }
  return specs;
}

const std::string& MemberNamed(const Manifest& manifest, const Json& path) {
  Require(manifest.members.contains(TextOf(path)),
          "`" + TextOf(path) + "` is not among its members");
  return TextOf(path);
}

Manifest::Parameter ReadParameter(const Manifest& manifest, const std::string& name,
                                  const Json& entry) {
  Manifest::Parameter parameter = {
      ReadSpec(name, entry), MemberNamed(manifest, entry.at("member")), {}};
  const std::vector<int64_t>& shape = parameter.spec.shape;
  for (const Json& axis : ListAt(entry, "order"))
    parameter.order.push_back(static_cast<int>(IntegerOf(axis, 0, std::ssize(shape) - 1)));
  const std::set axes(parameter.order.begin(), parameter.order.end());
  Require(axes.size() == shape.size() && parameter.order.size() == shape.size(),
          "`" + name + "` has a bad order");
  int64_t bytes = SizeOf(parameter.spec.dtype);
  for (const int64_t extent : shape)
    Require(extent >= 0 && !__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes),
            "`" + name + "` has a bad shape");
  if (std::ranges::count(shape, 0) != 0) bytes = 0;
  Require(bytes == manifest.members.at(parameter.member).size,
          "`" + name + "` has another size than its member");
  Require(entry.at("trainable").is_boolean(), "`trainable` must be true or false");
  return parameter;
}

Manifest::Signature ReadSignature(const Manifest& manifest, const Json& entry) {
  Manifest::Signature signature = {
      ReadSpecs(ListAt(entry, "inputs")), ReadSpecs(ListAt(entry, "outputs")), {}};
  const Json::array_t& graphs = ListAt(entry, "graphs");
  Require(graphs.size() == 1 || graphs.size() == 2, "a signature has one graph or two");
  for (const Json& graph : graphs) MemberNamed(manifest, graph);
  if (entry.contains("with_numpy")) MemberNamed(manifest, entry.at("with_numpy"));
  Require(entry.at("fastmath").is_boolean(), "`fastmath` must be true or false");
  for (const auto& [target, member] : TableAt(entry, "code"))
    signature.code[target] = MemberNamed(manifest, member);
  return signature;
}

}  // namespace

absl::StatusOr<Manifest> Manifest::Parse(std::string_view text) {
  Manifest manifest;
  SF_TRY(Reading("its manifest", [&] {
    const Json document = ParseDocument(text, kLargestManifest, kDeepestManifest);
    for (const char* key : {"name", "version", "author", "email", "type", "summary"})
      TextOf(document.at(key));
    TableAt(document, "extras");
    manifest.members = ReadMembers(document);
    // If a member could be used many times, a small archive could fill any amount of memory.
    std::set<std::string> used;
    for (const auto& [name, entry] : TableAt(document, "parameters")) {
      manifest.parameters[name] = ReadParameter(manifest, name, entry);
      Require(used.insert(manifest.parameters[name].member).second,
              "two parameters share a member");
    }
    for (const auto& [name, entry] : TableAt(document, "signatures")) {
      manifest.signatures[name] = ReadSignature(manifest, entry);
      for (const Json& graph : ListAt(entry, "graphs"))
        Require(used.insert(TextOf(graph)).second, "two graphs share a member");
      Require(!entry.contains("with_numpy") || used.insert(TextOf(entry.at("with_numpy"))).second,
              "two graphs share a member");
    }
    for (const auto& asset : TableAt(document, "assets")) MemberNamed(manifest, asset.second);
    if (!document.at("processor").is_null()) MemberNamed(manifest, document.at("processor"));
    manifest.default_signature = TextOf(document.at("default"));
    Require(manifest.signatures.contains(manifest.default_signature),
            "it lacks its default signature");
  }));
  return manifest;
}

}  // namespace stillframe::runtime
