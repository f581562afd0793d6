#include "codegen/llvm/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Threading.h>
#include <llvm/Target/TargetMachine.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <tuple>
#include <vector>

#include "runtime/platform/helper_thread.h"

// The linker defines this symbol as the ELF header of this library.
// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;

namespace stillframe::codegen {
namespace {

constexpr int kShards = 64;
constexpr size_t kHashLength = 40;
constexpr int64_t kBytesInBlock = 512;

std::string HashOf(std::initializer_list<llvm::StringRef> parts) {
  llvm::BLAKE3 hash;
  for (const llvm::StringRef part : parts) {
    hash.update(std::to_string(part.size()) + ":");
    hash.update(part);
  }
  return llvm::toHex(hash.final<kHashLength / 2>(), /*LowerCase=*/true);
}

// Returns this library's ELF notes. They include the build ID, a hash of the whole library.
std::string OwnNotes() {
  const auto* start = reinterpret_cast<const char*>(&__ehdr_start);
  const llvm::ArrayRef segments(reinterpret_cast<const Elf64_Phdr*>(start + __ehdr_start.e_phoff),
                                __ehdr_start.e_phnum);
  const Elf64_Addr first =
      std::ranges::find(segments, Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type)->p_vaddr;
  std::string notes;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_NOTE) notes.append(start + (segment.p_vaddr - first), segment.p_memsz);
  }
  return notes;
}

// A file or folder that counts as open only if the user owns it and nobody else can write to it.
// All later access goes through the descriptor, so it cannot be swapped after the check.
class PrivateFile {
 public:
  PrivateFile(int folder, const std::string& name, int flags)
      : descriptor_(
            openat(folder, name.c_str(), flags | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR)) {
    is_open_ = fstat(descriptor_, &status_) == 0 && status_.st_uid == geteuid() &&
               (status_.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  }
  PrivateFile(const PrivateFile&) = delete;
  PrivateFile& operator=(const PrivateFile&) = delete;
  ~PrivateFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  // Callers need not check for -1, since any system call on it fails.
  int get() const { return is_open_ ? descriptor_ : -1; }
  int64_t size() const { return is_open_ ? status_.st_size : 0; }

 private:
  int descriptor_;
  bool is_open_;
  struct stat status_ = {};
};

PrivateFile OpenShard(const std::string& folder, const std::string& key, bool creates) {
  if (creates)
    std::ignore = llvm::sys::fs::create_directories(folder, true, llvm::sys::fs::owner_all);
  const PrivateFile top(AT_FDCWD, folder, O_DIRECTORY);
  const std::string name = "code-" + std::to_string(llvm::hexFromNibbles(key[0], key[1]) % kShards);
  if (creates) mkdirat(top.get(), name.c_str(), S_IRWXU);
  return {top.get(), name, O_DIRECTORY | O_NOFOLLOW};
}

// Whether the name is that of an entry or a half-written one. Other files are never deleted.
bool IsOurs(llvm::StringRef name) {
  const auto [key, writer] = name.split('.');
  return key.size() == kHashLength && llvm::all_of(key, llvm::isHexDigit) &&
         llvm::all_of(writer, llvm::isDigit);
}

// Evicts the least recently used files, including those that a killed writer has left behind.
void Shrink(int shard, int64_t most_bytes) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(fcntl(shard, F_DUPFD_CLOEXEC, 0)),
                                                    closedir);
  if (listing == nullptr) return;
  std::vector<std::tuple<int64_t, int64_t, std::string, int64_t>> files;
  int64_t total = 0;
  while (const dirent* entry = readdir(listing.get())) {
    struct stat status = {};
    if (!IsOurs(entry->d_name) ||
        fstatat(shard, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode))
      continue;
    const int64_t bytes = std::max(status.st_size, status.st_blocks * kBytesInBlock);
    files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, entry->d_name, bytes);
    total += bytes;
  }
  std::ranges::sort(files);
  for (const auto& [seconds, nanoseconds, name, bytes] : files) {
    if (total <= most_bytes) break;
    unlinkat(shard, name.c_str(), 0);
    total -= bytes;
  }
}

std::optional<std::string> Read(const std::string& folder, int64_t most_bytes,
                                const std::string& key) {
  const PrivateFile file(OpenShard(folder, key, /*creates=*/false).get(), key,
                         O_RDONLY | O_NOFOLLOW);
  if (std::cmp_less(file.size(), kHashLength) || file.size() > most_bytes / kShards)
    return std::nullopt;
  std::string entry(file.size(), '\0');
  if (read(file.get(), entry.data(), entry.size()) != file.size()) return std::nullopt;
  std::string object = entry.substr(kHashLength);
  if (!entry.starts_with(HashOf({key, object}))) return std::nullopt;
  futimens(file.get(), nullptr);
  return object;
}

void Write(const std::string& folder, int64_t most_bytes, const std::string& key,
           const std::string& object) {
  const std::string entry = HashOf({key, object}) + object;
  if (std::ssize(entry) > most_bytes / kShards) return;
  const PrivateFile shard = OpenShard(folder, key, /*creates=*/true);
  const std::string draft = key + "." + std::to_string(llvm::get_threadid());
  const PrivateFile file(shard.get(), draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (write(file.get(), entry.data(), entry.size()) != std::ssize(entry) ||
      renameat(shard.get(), draft.c_str(), shard.get(), key.c_str()) != 0)
    unlinkat(shard.get(), draft.c_str(), 0);
  Shrink(shard.get(), most_bytes / kShards);
}

}  // namespace

std::string DiskCache::KeyOf(const llvm::Module& module, const llvm::TargetMachine& machine) {
  llvm::SmallVector<char, 0> bitcode;
  llvm::BitcodeWriter writer(bitcode);
  writer.writeModule(module);
  writer.writeStrtab();
  return HashOf({OwnNotes(),
                 machine.getTargetCPU(),
                 machine.getTargetFeatureString(),
                 {bitcode.data(), bitcode.size()}});
}

std::string DiskCache::KeyOf(const std::string& name) { return HashOf({OwnNotes(), name}); }

std::optional<std::string> DiskCache::Find(const std::string& key) const {
  std::optional<std::string> found;
  runtime::WithOwnDescriptors([&] { found = Read(folder, most_bytes, key); });
  return found;
}

void DiskCache::Store(const std::string& key, const std::string& object) const {
  runtime::WithOwnDescriptors([&] { Write(folder, most_bytes, key, object); });
}

}  // namespace stillframe::codegen
