// Tracks which threads are inside LLVM.
//
// LLVM has locks and static objects of its own, so the process must neither fork nor exit while a
// thread is using it.
#pragma once

#include <shared_mutex>

namespace stillframe::codegen {

// Hold the result while using LLVM. Any number of threads may hold one at once, but no thread may
// hold two. `fork` waits until all are released.
[[nodiscard]] std::shared_lock<std::shared_mutex> UseLlvm();

// Waits for the threads that are using LLVM, and keeps all others out for good. It is run at exit.
void StopUsingLlvm();

}  // namespace stillframe::codegen
