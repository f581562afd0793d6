// The entry points for the calls of functions that have no decorator.
//
// A permanent frame hook would slow every call, so single functions are diverted instead (see
// cpython/diversion.h). An eager acceleration diverts all of its functions. Otherwise the sampler
// diverts those that are hot, and the first call after a site has lost ends the diversion.
#pragma once

#include "frame_eval/tiering/watch.h"

namespace stillframe {

void BeginAcceleration(const std::shared_ptr<Acceleration>& acceleration);

// Has the function's calls go to the sites in its code that are chosen.
void DivertToSites(PyObject* function);
// Diverts the function if an eager acceleration applies to it, and ends a diversion if none does.
void UpdateDiversion(PyObject* function);

// Does what `exec(code, globals)` does. If the acceleration is eager, it compiles the code,
// provided that the code has a loop or defines functions.
PyObject* RunTopLevel(PyCodeObject* code, PyObject* globals,
                      const std::shared_ptr<Acceleration>& acceleration);

}  // namespace stillframe
