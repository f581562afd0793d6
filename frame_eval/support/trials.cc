#include "frame_eval/support/trials.h"

#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

bool Ask(const char* module, const char* function, PyObject* argument) {
  const PyRef trial = FindInModule(module, function);
  const PyRef answer =
      trial ? PyRef::Steal(PyObject_CallFunctionObjArgs(trial.get(), argument, nullptr)) : PyRef();
  if (!answer) DropError();
  return answer.get() == Py_True;
}

}  // namespace

bool PassesTrial(const char* name) { return Ask("stillframe._jit.trials.builds", name, nullptr); }

bool BehavesAsTested(const std::string& name) {
  return NumpyRelease() <= kNewestTestedNumpy ||
         Ask("stillframe._jit.trials.releases", "behaves_as_tested", ToPython(name).get());
}

}  // namespace stillframe
