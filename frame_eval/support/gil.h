// Releases the GIL for a scope, so that other Python threads can run while we compile or wait.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe {

class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { PyEval_RestoreThread(thread_); }

 private:
  PyThreadState* thread_;
};

}  // namespace stillframe
