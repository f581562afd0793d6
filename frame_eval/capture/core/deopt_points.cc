#include "frame_eval/capture/core/deopt_points.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "codegen/analysis/aliases.h"

namespace stillframe::capture::core {
namespace {

void AddArrays(const AbstractValue* value, absl::flat_hash_set<const ir::Value*>& arrays) {
  if (value->is_array()) arrays.insert(RootOf(value->ir_value));
  for (const AbstractValue* item : value->items) AddArrays(item, arrays);
}

absl::flat_hash_set<const ir::Value*> LiveArrays(FrameState frame_state, LocalsPolicy& locals) {
  locals.ForgetDeadValues(frame_state);
  absl::flat_hash_set<const ir::Value*> arrays;
  for (const AbstractValue** root : frame_state.Roots()) AddArrays(*root, arrays);
  return arrays;
}

bool LeadsTo(const AbstractValue* operand, const ir::Value* array) {
  const ir::Value* value = operand->is_array() ? RootOf(operand->ir_value) : nullptr;
  const bool may_be_any =
      value != nullptr && value->node != nullptr && value->node->op == ir::Op::kBlock;
  return value == array || may_be_any ||
         std::ranges::any_of(operand->items,
                             [array](const AbstractValue* item) { return LeadsTo(item, array); });
}

}  // namespace

void DeoptPoints::Provide(State& state) {
  if (state.deopt_point != nullptr) return;
  locals_.ForgetDeadValues(state.frame_state);
  // In a transaction the new point has the frames of the transaction's start. It still gets a
  // snapshot of its own, because nothing may be fused across a write.
  const DeoptPoint* start = state.transaction.get();
  state.deopt_point =
      std::make_shared<DeoptPoint>(start != nullptr ? DeoptPoint{start->frame_state, start->time}
                                                    : DeoptPoint{state.frame_state, heap_.Now()});
}

void DeoptPoints::NoteWrite() {
  if (path_.state().transaction != nullptr) BailOutOfTransaction(Reason::kChangeInTransaction);
  path_.state().deopt_point = nullptr;
}

void DeoptPoints::NoteWriteToArray() {
  if (!path_.state().frame_state.IsInGradient()) NoteWrite();
  path_.state().deopt_point = nullptr;
}

void DeoptPoints::NoteChangeOf(const AbstractValue* object) {
  const DeoptPoint* transaction = path_.state().transaction.get();
  if (transaction == nullptr || object->created_at < transaction->time) NoteWrite();
}

void DeoptPoints::Renew() {
  NoteWrite();
  MoveHere();
}

void DeoptPoints::MoveHere() {
  FrameState frame_state = path_.before().frame_state;
  locals_.ForgetDeadValues(frame_state);
  path_.before().deopt_point = path_.state().deopt_point =
      std::make_shared<DeoptPoint>(DeoptPoint{frame_state, heap_.Now()});
}

// The point keeps its arrays alive, so `a = a[m]; b = b[m]` would hold all four at once. A new
// point lets the old arrays go, and costs nothing if the arrays that it adds are in memory anyway.
void DeoptPoints::NoteUnbound(const AbstractValue* value) {
  if (!value->is_array() || path_.state().deopt_point == nullptr ||
      path_.state().transaction != nullptr)
    return;
  const ir::Value* array = RootOf(value->ir_value);
  if (array->region == graph_.body()) return;  // An input, which the frame keeps.
  const auto held = LiveArrays(path_.state().deopt_point->frame_state, locals_);
  if (!held.contains(array)) return;
  const auto live = LiveArrays(path_.state().frame_state, locals_);
  const auto is_stored = [&](const ir::Value* any) {
    return held.contains(any) || any->node == nullptr || !any->node->IsMap();
  };
  if (!live.contains(array) && std::ranges::all_of(live, is_stored))
    path_.state().deopt_point = nullptr;
}

bool DeoptPoints::IsTemporary(const ir::Value* array) {
  const ir::Node* node = array->node;
  if (node == nullptr || node->exit == nullptr || node->op == ir::Op::kHost ||
      node->exit->snapshot != path_.before().deopt_point->snapshot)
    return false;
  return std::ranges::none_of(
      path_.state().frame_state.Roots(),
      [array](const AbstractValue** root) { return LeadsTo(*root, array); });
}

bool DeoptPoints::IsAboutToDie(const ir::Value* array) {
  const ir::Exit* exit = array->node->exit;
  return exit != nullptr && exit->snapshot == path_.before().deopt_point->snapshot &&
         !LiveArrays(path_.state().frame_state, locals_).contains(array);
}

// An exception from a signal handler during a transaction is raised at the transaction's start. So
// that point must lie under the same exception handlers as this instruction, and have the same
// pending writes.
void DeoptPoints::PrepareForTransaction() {
  if (path_.state().transaction != nullptr || heap_.HasChangedObjects()) return;
  const FrameState& then = path_.before().deopt_point->frame_state;
  const auto is_alike = [](const Frame& first, const Frame& second) {
    return first.profile == second.profile &&
           first.instruction().handler == second.instruction().handler;
  };
  if (!std::ranges::equal(then.frames, path_.before().frame_state.frames, is_alike) ||
      then.writes != path_.before().frame_state.writes)
    MoveHere();
}

void DeoptPoints::BeginTransaction() {
  PrepareForTransaction();
  if (path_.state().transaction == nullptr) path_.state().transaction = path_.before().deopt_point;
}

void DeoptPoints::EndTransaction() {
  const auto is_consumed = [](const Frame& frame) { return frame.consumer != nullptr; };
  if (std::ranges::count_if(path_.state().frame_state.frames, is_consumed) == 1 &&
      !path_.state().frame_state.IsInGradient())
    path_.state().transaction = nullptr;
}

void DeoptPoints::BailOutInFrame(size_t depth, const Bailout& bailout) {
  const Frame& frame = path_.before().frame_state.frames[depth];
  hints_.bailouts.insert({{frame.profile, frame.position}, bailout});
  throw Restart{};
}

void DeoptPoints::BailOutOfGenerator(const Cause& cause) {
  const std::vector<Frame>& frames = path_.before().frame_state.frames;
  const auto generator = std::ranges::find(frames, ResultUse::kNextItem, &Frame::use);
  BailOutInFrame(generator - frames.begin() - 1, {InsideGenerator(cause)});
}

void DeoptPoints::BailOutOfTransaction(const Cause& cause) {
  const FrameState& before = path_.before().frame_state;
  if (before.IsInGradient()) RefuseGradient(Reason::kEffectInGradient);
  const auto generator = std::ranges::find_if(
      before.frames, [](const Frame& frame) { return frame.consumer != nullptr; });
  if (generator->use == ResultUse::kNextItem && generator->profile->bytecode.CanBeResumed() &&
      !generator->profile->is_prelude && !generator->profile->is_library &&
      hints_.resumable.insert(generator->profile).second)
    throw Restart{};
  BailOutInFrame(generator - before.frames.begin() - 1, {InsideGenerator(cause)});
}

}  // namespace stillframe::capture::core
