#include "frame_eval/capture/paths/widening.h"

#include <algorithm>
#include <ranges>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/paths/joins.h"

namespace stillframe::capture {
namespace {

using core::AbstractValue;
using core::AbstractValues;
using core::Context;
using core::State;

bool IsTakenApart(const AbstractValue* value) {
  return value->form == Form::kTuple || value->form == Form::kMethod ||
         (value->is_iterator() && value->form != Form::kGenerator);
}

// The two must be virtual objects of the same form and size. An instance's class counts as a key.
bool HasKeysOf(const AbstractValue* object, const AbstractValue* other) {
  if (object->form == Form::kInstance && !SameType(object->items[0], other->items[0])) return false;
  for (size_t i = object->form == Form::kInstance ? 1 : 0;
       object->form != Form::kList && i < object->items.size(); i += 2) {
    if (!SameType(object->items[i], other->items[i])) return false;
  }
  return true;
}

bool NeedsToBeReal(const AbstractValue* value, const AbstractValue* other, Widening how) {
  const bool is_fixed =
      value->form == Form::kInput || (value->form == Form::kConstant && !value->Is(Py_None));
  if (!CanBeReal(value) || (!value->has_identity() && !is_fixed)) return false;
  // Callables, modules and dtypes are useful only while capture knows which object they are.
  if (is_fixed && (PyCallable_Check(value->object) != 0 || PyModule_Check(value->object) ||
                   PyCell_Check(value->object) ||
                   (value->form == Form::kConstant && !PyUnicode_CheckExact(value->object))))
    return false;
  const bool is_alike = other != nullptr && TypeOf(other) == TypeOf(value);
  if (is_alike && other->form == Form::kObject) return true;
  return is_fixed ? how == Widening::kAll && is_alike : how != Widening::kLikeOthers;
}

// Returns the value with the necessary parts materialised, or null if it needs no change. With a
// null `context` this is a dry run, which returns the value itself if it needs a change.
const AbstractValue* Widened(Context* context, const AbstractValue* value,
                             const AbstractValue* other, Widening how) {
  if (other != nullptr && SameType(value, other)) return nullptr;
  if (context != nullptr && context->path.Latest(value) != value)
    return context->path.Latest(value);
  const bool corresponds =
      other != nullptr && other->form == value->form && other->items.size() == value->items.size();
  // Only the types of its items differ, and those may become stable in the next version.
  const bool stays_virtual =
      value->has_identity() && corresponds && how != Widening::kAll && HasKeysOf(value, other);
  if (!stays_virtual && NeedsToBeReal(value, other, how))
    return context != nullptr ? context->objects.Materialize(value) : value;
  if (!stays_virtual && (!IsTakenApart(value) || value->is_fixed)) return nullptr;
  // The iterator may belong to an unrolled loop, which needs the items to stay known.
  if (value->is_iterator() && !corresponds) return nullptr;
  AbstractValue copy = *value;
  bool changes = false;
  for (size_t i = 0; i < copy.items.size(); ++i) {
    if (const AbstractValue* item =
            Widened(context, value->items[i], corresponds ? other->items[i] : nullptr, how)) {
      copy.items[i] = item;
      changes = true;
    }
  }
  if (!changes || context == nullptr) return changes ? value : nullptr;
  copy.literal = nullptr;
  const AbstractValue* wide = context->values.Make(std::move(copy));
  if (stays_virtual || value->has_virtual_identity()) context->path.Replace(value, wide);
  return wide;
}

void FindEmptyContainers(const AbstractValue* value, AbstractValues& found) {
  const bool is_container =
      value->form == Form::kList || (value->form == Form::kDict && !value->is_fixed);
  if (is_container && value->items.empty()) found.push_back(value);
  if (!value->is_iterator() && value->form != Form::kFunction) {
    for (const AbstractValue* item : value->items) FindEmptyContainers(item, found);
  }
}

}  // namespace

bool CanBeReal(const AbstractValue* value) {
  return value->form != Form::kCell && std::ranges::all_of(value->items, CanBeReal);
}

void EmitBetweenInstructions(Context& context, State& state,
                             absl::FunctionRef<void(core::FrameState&)> change) {
  const bool jumped_back = state.jumped_back;
  context.Begin(std::move(state));
  change(context.path.state().frame_state);
  CheckDrops(context);
  state = std::move(context.End().front());
  state.jumped_back = jumped_back;
}

bool Widen(Context& context, State& state, core::FrameState other, Widening how) {
  context.heap.AddMissingRoots(other);
  context.heap.AddMissingRoots(state.frame_state);
  if (!context.policy.can_use_real_objects || state.frame().position == core::kReturned ||
      !state.frame_state.HasLayoutOf(other))
    return false;
  const std::vector<const AbstractValue**> theirs = other.Roots();
  const auto visit = [&](core::FrameState& frame_state, Context* emitter) {
    const std::vector<const AbstractValue**> roots = frame_state.Roots();
    bool changes = false;
    for (size_t i = 0; i < roots.size() && roots.size() == theirs.size(); ++i) {
      if (const AbstractValue* wide = Widened(emitter, *roots[i], *theirs[i], how)) {
        *roots[i] = wide;
        changes = true;
      }
    }
    return changes;
  };
  if (!visit(state.frame_state, nullptr)) return false;
  EmitBetweenInstructions(context, state,
                          [&](core::FrameState& frame_state) { visit(frame_state, &context); });
  return true;
}

bool WidenAll(Context& context, core::States& states, Widening how) {
  bool changes = false;
  for (State& state : states) {
    for (const State& other : states)
      changes |= &other != &state && Widen(context, state, other.frame_state, how);
  }
  return changes;
}

void PrepareForLoop(Context& context, State& state) {
  core::Frame& frame = state.frame();
  const cpython::Bytecode& bytecode = frame.bytecode();
  AbstractValues changing;
  for (int slot = 0; slot < frame.local_count(); ++slot) {
    if (!bytecode.IsAssignedIn(frame.position, bytecode.LoopEnd(frame.position), slot)) continue;
    if (!bytecode.IsLive(frame.position, slot)) continue;
    if (frame.slots[slot]->is_iterator() && CanBeReal(frame.slots[slot]))
      changing.push_back(frame.slots[slot]);
  }
  for (const AbstractValue* value : frame.slots) FindEmptyContainers(value, changing);
  if (frame.consumer != nullptr)
    FindEmptyContainers(state.frame_state.frames.end()[-2].slots.back(), changing);
  if (changing.empty() || !context.policy.can_use_real_objects) return;
  EmitBetweenInstructions(context, state, [&](core::FrameState&) {
    for (const AbstractValue* value : changing) context.objects.Materialize(value);
  });
}

}  // namespace stillframe::capture
