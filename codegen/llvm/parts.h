// Cuts a large module into parts that are compiled apart: on several threads, each with the care
// that it needs, and no kernel twice. Their object files make a bundle, which is linked as one.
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

// Recent kernels. A region that is compiled again has mostly the same ones.
class KernelStore {
 public:
  struct Entry {
    std::string symbol;
    SharedObject object;  // Null if it has yet to be compiled. It has other kernels too.
  };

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
  std::map<std::string, ir::Kernel> kernels;  // If the functions are those.
  bool is_glue = false;                       // Its time goes to what it calls.
  size_t size = 0;
};

struct Partition {
  // Nothing if the module is too small to gain. Otherwise the module is of no further use.
  static std::optional<Partition> Of(llvm::Module& module, const EmittedKernels& kernels,
                                     KernelStore& store, int threads);
  // The context frees the module.
  absl::StatusOr<llvm::Module*> Open(const Part& part, llvm::LLVMContext& context) const;

  std::string bitcode;
  std::vector<Part> parts;           // From the largest.
  std::vector<SharedObject> stored;  // With the kernels that need no compiling.
};

std::string Bundle(const std::vector<SharedObject>& objects);
// A single object file is its own bundle.
std::vector<std::string_view> ObjectsOf(std::string_view bundle);

}  // namespace stillframe::codegen
