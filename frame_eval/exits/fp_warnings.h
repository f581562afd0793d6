// Arithmetic errors, as `np.errstate` and the warning filters want them.
#pragma once

#include <cstdint>

#include "codegen/graph/graph.h"
#include "frame_eval/support/python.h"

namespace stillframe {

struct ErrorPolicy {
  // Reported once the region has stopped, as a `RuntimeWarning`.
  uint32_t warning_errors = 0;
  // These raise or call the user's code, so NumPy must do the operation itself.
  uint32_t stopping_errors = 0;
  // `np.errstate` itself raises or calls something, which unlike a warning may not be dropped.
  bool errstate_acts = false;
  // Compiled code does not notice underflow.
  bool needs_interpreter = false;

  // Sets no error.
  static ErrorPolicy Current(PyThreadState* thread);
};

// Warns of one of a site's errors. `globals_at` gives the module that a location is in. Returns
// false if that raised.
bool WarnOfFpError(uint32_t error, const ir::ErrorSite& site,
                   const std::vector<ir::SourceLocation>& locations,
                   absl::FunctionRef<PyObject*(int location)> globals_at);

}  // namespace stillframe
