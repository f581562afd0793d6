// What a user may choose about how compiled code runs. None of it changes a result.
#pragma once

namespace stillframe::runtime {

struct Strategy {
  int threads = 0;  // Or the process's `ThreadCount`.
  bool reuses_buffers = true;
  bool computes_in_place = true;
};

}  // namespace stillframe::runtime
