#include "frame_eval/capture/core/bailout.h"

namespace stillframe::capture::core {

void BailOut(const Cause& cause) { throw Bailout{cause}; }

void BailOutOn(Cause cause, const AbstractValue* operand) {
  if (TypeOf(operand) == &PyLong_Type && !operand->is_numeric()) BailOut(Reason::kIntOverflow);
  cause.arguments.push_back(Describe(operand));
  BailOut(cause);
}

void RefuseGradient(const Cause& cause) { throw Bailout{.cause = cause, .refuses_gradient = true}; }

Cause InsideGenerator(const Cause& inner) {
  return {Reason::kInsideGenerator, inner.Message(), inner.Remedy()};
}

}  // namespace stillframe::capture::core
