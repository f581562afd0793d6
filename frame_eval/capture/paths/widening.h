// Gives up knowledge that keeps paths apart: a virtual object becomes a real one, and an input or a
// constant becomes any object of its class.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

enum class Loosening : uint8_t {
  kLikeOthers,  // Only where the other path has a real object already.
  kVirtual,
  kAll,
};

// A cell that is not real is part of the state, and so cannot go into a real object.
bool CanBeReal(const trace::Term* term);

// Emits code between two instructions.
void Amend(trace::Tracer& tracer, trace::State& state,
           absl::FunctionRef<void(trace::Machine&)> change);

// These return whether anything has changed.
bool Loosen(trace::Tracer& tracer, trace::State& state, trace::Machine other, Loosening how);
bool LoosenAll(trace::Tracer& tracer, trace::States& states, Loosening how);

// For a state at the head of a loop: makes real what the next trip is sure to change.
void PrepareForLoop(trace::Tracer& tracer, trace::State& state);

}  // namespace stillframe::capture
