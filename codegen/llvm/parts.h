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
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/ir/kernel.h"

namespace llvm {
class Function;
class LLVMContext;
class Module;
}  // namespace llvm

namespace stillframe::codegen {

using EmittedKernels = std::vector<std::pair<ir::Kernel, llvm::Function*>>;
using SharedObject = std::shared_ptr<const std::string>;

// A cache of the machine code of recent kernels. A region that is compiled again has mostly the
// same ones.
class KernelCache {
 public:
  struct Entry {
    std::string symbol;
    // An object file that defines the symbol, among others. Null if it has yet to be compiled.
    SharedObject object;
  };

  // A kernel that is not in the cache gets a new symbol.
  Entry Find(const ir::Kernel& kernel);
  void Add(const std::map<std::string, ir::Kernel>& kernels, const SharedObject& object);

 private:
  std::mutex mutex_;
  std::map<ir::Kernel, Entry> entries_;
  size_t bytes_ = 0;
  int64_t symbols_ = 0;
};

struct Part {
  std::vector<std::string> functions;
  // The same functions by symbol, if they are kernels. A part has either only kernels or none.
  std::map<std::string, ir::Kernel> kernels;
  // The functions spend their time in long calls, so the quality of their own code hardly matters.
  bool is_glue = false;
  size_t size = 0;  // In LLVM instructions.
};

struct Partition {
  // Returns nothing if the module is too small to gain from being cut. Otherwise the module has
  // been changed, and must not be compiled.
  static std::optional<Partition> Of(llvm::Module& module, const EmittedKernels& kernels,
                                     KernelCache& store, int threads);
  // Reads one part into a new module, which the context owns.
  absl::StatusOr<llvm::Module*> Open(const Part& part, llvm::LLVMContext& context) const;

  // The whole module. Threads cannot share an LLVM context, so each reads its parts from this.
  std::string bitcode;
  std::vector<Part> parts;           // The largest comes first.
  std::vector<SharedObject> stored;  // The objects of the kernels that were found in the cache.
};

std::string Bundle(const std::vector<SharedObject>& objects);
// The inverse of `Bundle`. It also accepts a plain object file.
std::vector<std::string_view> ObjectsOf(std::string_view bundle);

}  // namespace stillframe::codegen
