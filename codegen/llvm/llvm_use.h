// Tracks which threads are inside LLVM.
//
// LLVM has locks of its own, so the process must not fork while a thread is using it. It may exit,
// because the static objects of the extension are never destroyed; see python/shutdown.cc.
#pragma once

#include <shared_mutex>

namespace stillframe::codegen {

// Hold the result while using LLVM. Any number of threads may hold one at once, but no thread may
// hold two. `fork` waits until all are released.
[[nodiscard]] std::shared_lock<std::shared_mutex> UseLlvm();

}  // namespace stillframe::codegen
