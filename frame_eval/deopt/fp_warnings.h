// Reports the arithmetic errors of compiled code as `np.errstate` and the warning filters require.
//
// Compiled code only notes an error. The warning is issued later, when the region stops or polls,
// with the text and the line that NumPy would have given. Where the program could notice that
// delay, the region deoptimises instead. `ErrorPolicy` says which errors are treated in which way.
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
  // These errors are reported as a `RuntimeWarning` once the region has stopped.
  uint32_t warning_errors = 0;
  // These errors raise, call the user's code, or add to a list that the region reads, so NumPy must
  // do the operation itself.
  uint32_t stopping_errors = 0;
  // The settings rule out compiled code, which does not detect underflow and which sums in the
  // order that NumPy has with its default buffer size.
  bool needs_cpython = false;

  // The policy that is now in force for a region with these inputs. It sets no Python error.
  static ErrorPolicy Current(PyThreadState* thread, const LoadedInputs& inputs);
};

// Finds the lines inside NumPy that warnings should be attributed to.
//
// NumPy's functions that are written in Python, such as `np.var`, warn from their own source, so a
// filter for the module `numpy` matches them. Each such call has a location of its own in the
// graph. Its line is found on first use, by provoking the same warning with small stand-ins.
class LibraryLocations {
 public:
  // `call` is the first argument of `samples.locate_warning`.
  void Add(int location, PyRef call) { calls_[location] = std::move(call); }
  // Returns a borrowed tuple of the file, the line and the globals, or null if the warning belongs
  // to the caller's line.
  PyObject* Find(int location, const std::string& text);

 private:
  std::map<int, PyRef> calls_;
  std::map<std::pair<int, std::string>, PyRef> found_;
};

// Issues the pending warnings in program order. `globals_at` gives the globals of the module that a
// location is in. Returns false if a warning has raised an exception.
bool GiveFpWarnings(std::vector<runtime::FpWarning>& warnings,
                    const std::vector<ir::ErrorSite>& sites,
                    const std::vector<ir::SourceLocation>& locations, LibraryLocations& in_library,
                    absl::FunctionRef<PyObject*(int location)> globals_at);

// Discards the warnings that the run has noted since a snapshot. That work is about to be repeated,
// and will then issue its own.
void DropWarningsSince(int snapshot, bool is_in_loop, const std::vector<ir::ErrorSite>& sites,
                       runtime::CallContext& run);

}  // namespace stillframe
