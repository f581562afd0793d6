// Object files from earlier processes. Nothing that goes wrong here is more than a miss.
//
// An entry is `<folder>/<shard>/<key>`, and holds a hash of the key and the object, then the
// object. Each shard gets an equal share of the size, so that a write has to look through only one.
// `_config/disk_cache.py` knows this layout too.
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
  // The module is all that code generation sees of a graph and its options, so no key can leave
  // something out. With it go the processor and the build of this library.
  static std::string KeyOf(const llvm::Module& module, const llvm::TargetMachine& machine);

  bool is_on() const { return most_bytes > 0; }
  std::optional<std::string> Find(const std::string& key) const;
  void Store(const std::string& key, const std::string& object) const;

  std::string folder;
  int64_t most_bytes = 0;
};

}  // namespace stillframe::codegen
