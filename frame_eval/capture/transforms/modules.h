// Describes one function of a loaded package, in the form that capture needs to call it.
//
// Such a call is not a call at run time: modules.cc builds the package's graph into the caller's.
// So it is optimised with the code around it, and can be differentiated.
#pragma once

#include <map>

#include "codegen/serialize/program.h"
#include "frame_eval/support/python.h"

namespace stillframe::capture {

struct LoadedSignature {
  // The names of the arguments.
  std::vector<std::string> inputs;
  // Alternative graphs for the function. The last speculates least.
  std::vector<std::shared_ptr<const serialize::Program>> graphs;
  // An optional substitute for the first graph, which calls NumPy where compiled code would give
  // different bits.
  std::shared_ptr<const serialize::Program> with_numpy;
  // A dict of the NumPy functions that the graphs refer to, by name.
  PyRef functions;
};

}  // namespace stillframe::capture
