#include "codegen/llvm/llvm_use.h"

#include <pthread.h>

namespace stillframe::codegen {
namespace {

// The mutex is never destroyed. A forked child makes a new one, since its copy is locked by a
// thread of the parent and cannot be unlocked.
std::shared_mutex* mutex = [] {
  pthread_atfork([] { mutex->lock(); }, [] { mutex->unlock(); },
                 [] { mutex = new std::shared_mutex; });
  return new std::shared_mutex;
}();

}  // namespace

std::shared_lock<std::shared_mutex> UseLlvm() { return std::shared_lock(*mutex); }

}  // namespace stillframe::codegen
