// Questions about the loaded NumPy and SciPy that only a trial can answer, because the answer
// depends on how they were built or on a release that we have not seen. See
// `stillframe/_jit/trials`.
#pragma once

#include <string>

namespace stillframe {

// Calls the function of that name in `stillframe._jit.trials.builds`. A trial that raises has
// failed.
bool PassesTrial(const char* name);

// Whether NumPy's function or operator of that name does what our native form does. On the releases
// that are tested, they all do.
bool BehavesAsTested(const std::string& name);

}  // namespace stillframe
