// A signature of a package that has been loaded. A call of it builds its graph in place.
#pragma once

#include <map>

#include "codegen/serialize/program.h"
#include "frame_eval/support/python.h"

namespace stillframe::capture {

struct LoadedSignature {
  std::vector<std::string> inputs;
  // The last makes the fewest guesses.
  std::vector<std::shared_ptr<const serialize::Program>> graphs;
  // If there is one, it takes the place of the first, and calls NumPy where that has other bits.
  std::shared_ptr<const serialize::Program> with_numpy;
  PyRef functions;  // A dict of those of NumPy's that they name.
};

}  // namespace stillframe::capture
