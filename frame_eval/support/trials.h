// Finds out how the loaded NumPy and SciPy behave, by running small experiments called trials.
//
// Compiled code must match their results, and some of those depend on how they were built, or on a
// release that is newer than our tests. The trials are in `stillframe/_jit/trials`.
#pragma once

#include <string>

namespace stillframe {

// Calls the function of that name in `stillframe._jit.trials.builds`. A trial that raises counts as
// failed.
bool PassesTrial(const char* name);

// Whether NumPy's function or operator of that name behaves as our compiled form does. On releases
// up to `kNewestTestedNumpy` they all do, and no trial is run.
bool BehavesAsTested(const std::string& name);

}  // namespace stillframe
