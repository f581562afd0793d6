// Cuts a large LLVM module into parts that are compiled separately.
//
// This saves compile time in three ways. The parts are compiled on several threads, code that
// mostly makes calls gets fast instruction selection, and a recent kernel is not compiled again.
// The object files of the parts are joined into a "bundle", which is linked as a whole.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/ir/kernel.h"
#include "codegen/llvm/backend.h"

namespace llvm {
class Function;
class LLVMContext;
class Module;
}  // namespace llvm

namespace stillframe::codegen {

using EmittedKernels = std::vector<std::pair<ir::Kernel, llvm::Function*>>;
using SharedObject = std::shared_ptr<const std::string>;

// A cache of the machine code of recent kernels and shared fast paths. A region that is compiled
// again has mostly the same ones.
class FunctionCache {
 public:
  // A shared fast path is known by the name that its emitter has given it.
  using Key = std::variant<ir::Kernel, std::string>;
  struct Entry {
    std::string symbol;
    // An object file that defines the symbol, among others. Null if it has yet to be compiled.
    SharedObject object;
  };

  // A function that is not in the cache gets a new symbol.
  Entry Find(const Key& key);
  void Add(const std::map<std::string, Key>& functions, const SharedObject& object);

 private:
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  size_t bytes_ = 0;
  int64_t symbols_ = 0;
};

struct Part {
  std::vector<std::string> functions;
  // The keys of the same functions, if they go into the cache. Either all do or none does.
  std::map<std::string, FunctionCache::Key> keys;
  Effort effort = Effort::kFull;
  size_t size = 0;  // In LLVM instructions.
};

struct Partition {
  // Returns nothing if the module is too small to gain from being cut. Otherwise the module has
  // been changed, and must not be compiled.
  static std::optional<Partition> Of(llvm::Module& module, const EmittedKernels& kernels,
                                     FunctionCache& store, int threads);
  // Reads one part into a new module, which the context owns.
  absl::StatusOr<llvm::Module*> Open(const Part& part, llvm::LLVMContext& context) const;

  // The whole module. Threads cannot share an LLVM context, so each reads its parts from this.
  std::string bitcode;
  std::vector<Part> parts;           // The largest comes first.
  std::vector<SharedObject> stored;  // The objects of the functions that were found in the cache.
};

std::string Bundle(const std::vector<SharedObject>& objects);
// The inverse of `Bundle`. It also accepts a plain object file.
std::vector<std::string_view> ObjectsOf(std::string_view bundle);

}  // namespace stillframe::codegen
