#include "runtime/c_api/archive.h"

#include <openssl/evp.h>
#include <zip.h>

#include <array>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "runtime/status.h"

namespace stillframe::runtime {
namespace {

constexpr const char* kManifest = "manifest.json";
constexpr int64_t kChunk = 1 << 20;

absl::Status Refusal(const std::string& member, const char* cause) {
  return absl::InvalidArgumentError(absl::StrCat("`", member, "` ", cause));
}

}  // namespace

absl::StatusOr<Archive> Archive::Open(const std::string& path) {
  int code = 0;
  zip_t* opened = zip_open(path.c_str(), ZIP_RDONLY, &code);
  if (opened == nullptr) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    return absl::InvalidArgumentError("it is missing, cut short or no package: " + cause);
  }
  Archive archive;
  archive.zip_.reset(opened, zip_discard);
  SF_TRY(archive.ReadManifest());
  const auto& members = archive.manifest_.members;
  if (zip_get_num_entries(opened, 0) != std::ssize(members) + 1)
    return absl::InvalidArgumentError("it has other members than its manifest lists");
  int64_t total = 0;
  for (const auto& member : members) total += member.second.size;
  std::error_code ignored;
  if (std::cmp_greater((total - kUnpackedAllowance) / kMostExpansion,
                       std::filesystem::file_size(path, ignored)))
    return absl::InvalidArgumentError(
        absl::StrCat("it would unpack to more than ", kMostExpansion, " times its size"));
  for (const auto& member : members) SF_TRY(archive.Read(member.first, nullptr));
  return archive;
}

absl::Status Archive::ReadManifest() {
  zip_stat_t facts;
  if (zip_stat(zip_.get(), kManifest, 0, &facts) != 0) return Refusal(kManifest, "is missing");
  if (facts.size > kLargestManifest) return Refusal(kManifest, "is too large");
  manifest_text_.resize(facts.size);
  SF_LET(digest, Unpack(kManifest, std::ssize(manifest_text_), manifest_text_.data()));
  int length = 0;
  const char* comment = zip_get_archive_comment(zip_.get(), &length, ZIP_FL_ENC_RAW);
  SF_LET(manifest, Manifest::Parse(manifest_text_));
  if (comment == nullptr || digest != std::string_view(comment, length))
    return Refusal(kManifest, "has been altered");
  manifest_ = std::move(manifest);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Archive::Unpack(const std::string& member, int64_t size,
                                            char* bytes) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen(zip_.get(), member.c_str(), 0), zip_fclose);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  if (file == nullptr) return Refusal(member, "is missing or unreadable");
  if (hash == nullptr || EVP_DigestInit(hash.get(), EVP_sha256()) != 1)
    return absl::ResourceExhaustedError("SHA-256 cannot be set up");
  std::string scratch(bytes == nullptr ? std::min(size, kChunk) : 0, 0);
  for (int64_t done = 0; done < size;) {
    char* place = bytes != nullptr ? bytes + done : scratch.data();
    const int64_t count = zip_fread(file.get(), place, std::min(size - done, kChunk));
    if (count <= 0) return Refusal(member, "is damaged");
    EVP_DigestUpdate(hash.get(), place, count);
    done += count;
  }
  if (char more = 0; zip_fread(file.get(), &more, 1) != 0) return Refusal(member, "is damaged");
  std::array<char, 32> digest = {};
  EVP_DigestFinal(hash.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return absl::BytesToHexString({digest.data(), digest.size()});
}

absl::Status Archive::Read(const std::string& member, char* bytes) const {
  const Manifest::Member& listed = manifest_.members.at(member);
  SF_LET(digest, Unpack(member, listed.size, bytes));
  return digest == listed.sha256 ? absl::OkStatus() : Refusal(member, "has been altered");
}

absl::StatusOr<std::string> Archive::Read(const std::string& member) const {
  std::string bytes(manifest_.members.at(member).size, 0);
  SF_TRY(Read(member, bytes.data()));
  return bytes;
}

}  // namespace stillframe::runtime
