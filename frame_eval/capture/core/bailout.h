// How capture gives up on an instruction that it cannot compile.
//
// Nearly every helper can find that it has to give up, so a bailout is an exception and not a
// status that all of them would have to pass on. The scheduler in capture.cc catches it, and ends
// the path with an exit just before the instruction.
#pragma once

#include <optional>

#include "codegen/ir/graph.h"
#include "frame_eval/capture/core/abstract_value.h"

namespace stillframe::capture::core {

struct Bailout {
  Cause cause;
  ir::ExitKind kind = cause.Kind();
  // The error is about differentiation, and is not one that the plain program would raise.
  bool refuses_gradient = false;
  // The place to blame, if it is not the present instruction.
  std::optional<ir::SourceLocation> place = {};
  // The instruction calls nothing that could read the frame's locals.
  bool leaves_frame_alone = false;
};

// The reason decides whether this is a graph break, an error or another kind of exit.
[[noreturn]] void BailOut(const Cause& cause);
// For an operation on a value that it cannot handle. A description of the operand becomes the last
// argument of the cause. An int beyond 64 bits counts as a failed check and not as a graph break.
[[noreturn]] void BailOutOn(Cause cause, const AbstractValue* operand);
// For an operation that has no derivative, or is not allowed in a function that is differentiated.
[[noreturn]] void RefuseGradient(const Cause& cause);

// Wraps the cause of a bailout in an inlined generator, for the graph break at its consumer.
Cause InsideGenerator(const Cause& inner);

}  // namespace stillframe::capture::core
