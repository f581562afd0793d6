// Widens abstract values, giving up the knowledge that keeps paths from being joined.
//
// A virtual object is materialised, and an input or a constant becomes any object of its class.
// Without this, a loop that appends to a list would need a new version for each length.
#pragma once

#include "frame_eval/capture/core/context.h"

namespace stillframe::capture {

// Which values are widened when they differ from those of another path. Each level includes the
// ones before it.
enum class Widening : uint8_t {
  kLikeOthers,  // Those for which the other path already has a `kObject` of the same type.
  kVirtual,     // Virtual objects that differ in form, length or keys.
  kAll,         // All virtual objects, and inputs and strings that meet another of their type.
};

// Whether the value can be materialised. It cannot if it contains a virtual cell, whose contents
// are part of the frame state.
bool CanBeReal(const core::AbstractValue* value);

// Runs `change` on the state as if it were an instruction, so that it can emit code.
void EmitBetweenInstructions(core::Context& context, core::State& state,
                             absl::FunctionRef<void(core::FrameState&)> change);

// These widen a state towards `other`, or each state towards all the others. They return whether
// anything has changed.
bool Widen(core::Context& context, core::State& state, core::FrameState other, Widening how);
bool WidenAll(core::Context& context, core::States& states, Widening how);

// Materialises, at the head of a loop, the values that its body is expected to change: empty lists
// and dicts, and iterators in variables that it assigns.
void PrepareForLoop(core::Context& context, core::State& state);

}  // namespace stillframe::capture
