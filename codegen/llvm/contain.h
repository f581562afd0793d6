// Keeps a failure inside LLVM from ending the process.
//
// LLVM aborts when it meets something that it cannot compile or runs out of memory. The process
// belongs to the user, whose function can still run in CPython, so the failure becomes a status.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace llvm {
class LLVMContext;
}

namespace stillframe::codegen {

// Runs `work` with a new context. A fatal error in LLVM, or an exception, is returned as a status.
// LLVM's stack cannot be unwound, so the context and everything on the stack of `work` are then
// leaked. For that reason `work` must hold no lock while it calls LLVM.
absl::Status ContainFailures(absl::FunctionRef<absl::Status(llvm::LLVMContext&)> work);

// Returns `ResourceExhausted` unless a fixed amount of memory is free, and `bytes` more. LLVM does
// not reliably survive a failed allocation, so this is checked before it is entered.
absl::Status RequireHeadroom(size_t bytes);

}  // namespace stillframe::codegen
