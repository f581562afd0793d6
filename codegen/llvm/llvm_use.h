// LLVM has locks and static objects of its own, so the process must neither fork nor end while a
// thread is inside it.
#pragma once

#include <shared_mutex>

namespace stillframe::codegen {

// Any number of threads may hold one, but none may hold two. `fork` waits for them.
[[nodiscard]] std::shared_lock<std::shared_mutex> UseLlvm();

// Waits for those that are inside, and lets no other in.
void StopUsingLlvm();

}  // namespace stillframe::codegen
