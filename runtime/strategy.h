// Holds the choices that a user may make about how compiled code runs.
//
// They are read at run time, so they need no compiling, and none of them changes a result.
#pragma once

namespace stillframe::runtime {

struct Strategy {
  // With 0, the process's `ThreadCount` applies.
  int threads = 0;
  // The memory of dead arrays is kept for later allocations.
  bool reuses_buffers = true;
  // A result may be written over an operand that is about to die.
  bool computes_in_place = true;
};

}  // namespace stillframe::runtime
