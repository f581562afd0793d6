#include "frame_eval/dispatch/last_failure.h"

namespace stillframe {
namespace {

struct Failure {
  ir::SourceLocation place;
  std::string reason = "it could not be compiled";
  std::string remedy = "The log says why.";
  bool may_be_programs = false;
};

thread_local std::optional<Failure> pending_failure;

}  // namespace

StandaloneCallScope::StandaloneCallScope() { pending_failure = Failure{}; }
StandaloneCallScope::~StandaloneCallScope() { pending_failure.reset(); }

void NoteLastFailure(const Variant& variant, const VariantExit& exit) {
  pending_failure = {variant.locations[exit.location], exit.cause.Message(), exit.cause.Remedy(),
                     !exit.details.refuses_gradient};
}

PyObject* TakeLastFailure() {
  const std::optional<Failure> taken = std::exchange(pending_failure, std::nullopt);
  if (!taken.has_value()) Py_RETURN_NONE;
  return Py_BuildValue("OiOOO", ToPython(taken->place.file).get(), taken->place.line,
                       ToPython(taken->reason).get(), ToPython(taken->remedy).get(),
                       taken->may_be_programs ? Py_True : Py_False);
}

}  // namespace stillframe
