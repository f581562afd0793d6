// Letting other threads run.
#pragma once

#include <unistd.h>

#include "frame_eval/support/python.h"

namespace stillframe {

// While the interpreter shuts down, older versions end a daemon thread that asks for the GIL by
// unwinding it, through code that needs the GIL to clean up. Here it sleeps for good instead.
[[gnu::noinline]] inline void RetakeGil(PyThreadState* thread) {
  struct Trap {
    ~Trap() {
      while (is_set) pause();  // NOLINT(bugprone-infinite-loop)
    }
    bool is_set = true;
  } trap;
  PyEval_RestoreThread(thread);
  trap.is_set = false;
}

class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { RetakeGil(thread_); }

 private:
  PyThreadState* thread_;
};

}  // namespace stillframe
