// Emits the fast paths of host operations (see ir/fast_path.h), in line or in shared functions.
//
// LLVM takes about a millisecond for a fast path in line, and a small part of that for a call. Code
// that works on objects has hundreds of operations but only a few dozen different fast paths, so
// all but the hottest operations call a function that they share with the others of their kind.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "codegen/ir/fast_path.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

// What a fast path works with.
struct FastPathSite {
  llvm::Value* state;
  llvm::ArrayRef<llvm::Value*> operands;
  llvm::Type* result_type;  // Null if there is no result.
  // In a shared function, the word into which the caller has packed its site constants.
  llvm::Value* constants = nullptr;
};

// Tries the fast paths in turn. `finish` must end the block in which one has applied, and gets its
// result and its work. Returns false if one always applies. Otherwise the insertion point is where
// they have all declined.
bool EmitFastPaths(Emitter& emit, llvm::ArrayRef<ir::FastPath> fast_paths, const FastPathSite& site,
                   llvm::function_ref<void(llvm::Value* result, int64_t work)> finish);

class SharedFastPaths {
 public:
  static constexpr std::string_view kSymbol = "sf.operation";

  SharedFastPaths(llvm::Module& module, VectorUnit unit) : module_(module), unit_(unit) {}

  // Emits a call that tries the fast paths, and then has the host perform the operation. Returns
  // the work, which is negative after a failure, and the result.
  std::pair<llvm::Value*, llvm::Value*> Call(Emitter& emit, llvm::Value* context, int operation,
                                             std::vector<ir::FastPath> fast_paths,
                                             const FastPathSite& site);

 private:
  llvm::Function* Define(llvm::ArrayRef<ir::FastPath> fast_paths, llvm::FunctionType* type,
                         llvm::Type* result_type) const;

  llvm::Module& module_;
  VectorUnit unit_;
  std::map<std::tuple<llvm::FunctionType*, llvm::Type*, std::vector<ir::FastPath>>, llvm::Function*>
      functions_;
};

}  // namespace stillframe::codegen
