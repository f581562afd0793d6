// LLVM ends the process when it meets what it cannot do. The process is the user's.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace llvm {
class LLVMContext;
}

namespace stillframe::codegen {

// Runs `work` with a new context, and returns a fatal error of LLVM's or an exception as a status.
// LLVM cannot be unwound, so the context and whatever `work` has on its stack are then leaked: it
// must hold no lock.
absl::Status Contain(absl::FunctionRef<absl::Status(llvm::LLVMContext&)> work);

// LLVM does not reliably survive a failed allocation, so it is entered only with memory to spare:
// a fixed amount, and `bytes` more. Otherwise the status is `ResourceExhausted`.
absl::Status RequireHeadroom(size_t bytes);

}  // namespace stillframe::codegen
