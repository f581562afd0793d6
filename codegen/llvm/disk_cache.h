// Keeps object files on disk, so that a later process does not have to run LLVM again. The host
// keeps its profiles here too. Any failure is treated as a cache miss.
//
// An entry is the file `<folder>/<shard>/<key>`. It holds a checksum of the key and the object,
// followed by the object. Each shard gets an equal share of the size limit, so a write has to scan
// only one shard for entries to evict. `_config/disk_cache.py` depends on this layout too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace stillframe::codegen {

struct DiskCache {
  // Hashes the unoptimised module, the processor and the build of this library. Code generation
  // sees a graph and its options only through the module, so the key cannot leave anything out.
  static std::string KeyOf(const llvm::Module& module, const llvm::TargetMachine& machine);
  // The key for any other kind of entry. It too depends on the build of this library.
  static std::string KeyOf(const std::string& name);

  bool is_on() const { return most_bytes > 0; }
  std::optional<std::string> Find(const std::string& key) const;
  void Store(const std::string& key, const std::string& object) const;

  std::string folder;
  int64_t most_bytes = 0;
};

}  // namespace stillframe::codegen
