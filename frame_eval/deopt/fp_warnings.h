// Arithmetic errors, as `np.errstate` and the warning filters want them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "codegen/ir/graph.h"
#include "frame_eval/guards/inputs.h"
#include "frame_eval/support/python.h"
#include "runtime/call_context.h"

namespace stillframe {

struct ErrorPolicy {
  // Reported once the region has stopped, as a `RuntimeWarning`.
  uint32_t warning_errors = 0;
  // These raise, call the user's code, or add to a list that the region reads, so NumPy must do the
  // operation itself.
  uint32_t stopping_errors = 0;
  // Compiled code does not notice underflow, and sums as NumPy does with its default buffer.
  bool needs_cpython = false;

  // For a region with these inputs. Sets no error.
  static ErrorPolicy Current(PyThreadState* thread, const LoadedInputs& inputs);
};

// NumPy's functions that are written in Python, such as `np.var`, warn from their own source, where
// a filter for the module `numpy` finds them. Each such call has a location of its own in the
// graph. The line is found when it is first needed, by provoking the same warning with small
// stand-ins.
class LibraryLocations {
 public:
  // `call` is the first argument of `samples.locate_warning`.
  void Add(int location, PyRef call) { calls_[location] = std::move(call); }
  // A tuple of the file, the line and the globals. Null if the warning is the caller's.
  PyObject* Find(int location, const std::string& text);

 private:
  std::map<int, PyRef> calls_;
  std::map<std::pair<int, std::string>, PyRef> found_;
};

// Gives the warnings that are due, in the order of the program. `globals_at` gives the module that
// a location is in. Returns false if a warning has raised.
bool GiveFpWarnings(std::vector<runtime::FpWarning>& warnings,
                    const std::vector<ir::ErrorSite>& sites,
                    const std::vector<ir::SourceLocation>& locations, LibraryLocations& in_library,
                    absl::FunctionRef<PyObject*(int location)> globals_at);

// The work since a snapshot is about to be done again, and will then give its own warnings. This
// takes back those that the run has noted for it.
void DropWarningsSince(int snapshot, bool is_in_loop, const std::vector<ir::ErrorSite>& sites,
                       runtime::CallContext& run);

}  // namespace stillframe
