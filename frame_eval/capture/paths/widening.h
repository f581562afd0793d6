// Gives up knowledge that keeps paths apart: a virtual object becomes a real one, and an input or a
// constant becomes any object of its class.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

enum class Widening : uint8_t {
  kLikeOthers,  // Only where the other path has a real object already.
  kVirtual,
  kAll,
};

// A cell that is not real is part of the state, and so cannot go into a real object.
bool CanBeReal(const core::AbstractValue* value);

// Emits code between two instructions.
void Amend(core::Context& context, core::State& state,
           absl::FunctionRef<void(core::FrameState&)> change);

// These return whether anything has changed.
bool Widen(core::Context& context, core::State& state, core::FrameState other, Widening how);
bool WidenAll(core::Context& context, core::States& states, Widening how);

// For a state at the head of a loop: makes real what the next trip is sure to change.
void PrepareForLoop(core::Context& context, core::State& state);

}  // namespace stillframe::capture
