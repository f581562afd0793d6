#include "frame_eval/capture/core/deopt_builder.h"

#include <algorithm>
#include <ranges>

#include "frame_eval/cpython/stack_use.h"
#include "runtime/call_context.h"
#include "runtime/tuning.h"

namespace stillframe::capture::core {

void DeoptBuilder::Check(ir::Value* condition, const Cause& cause) {
  if (condition->Is(0)) BailOut(cause);
  // A check that often fails becomes a branch to the generic form.
  if (!condition->is_constant() && IsGenericIf(kFails) && path_.CanDecide() &&
      builder_.region() == path_.state().cursor->region) {
    RequireNoChange(cause);
    if (!path_.Decide(condition)) BailOut(cause);
    return;
  }
  if (builder_.IsKnown(condition)) return;
  RequireNoChange(cause);
  ir::Exit* exit = RollBack({cause});
  NoteHowToAvoid(exit, kRuns | kFails);
  builder_.Check(condition, exit);
}

uint8_t DeoptBuilder::BehavioursHere() {
  const Frame& frame = path_.before().frame();
  uint8_t known = frame.profile->behaviours[frame.position];
  if (request_.generic_forms == GenericForms::kEverywhere) known |= kRuns | kRaises;
  return behaviours_.try_emplace({frame.profile, frame.position}, known).first->second;
}

bool DeoptBuilder::CanBeGeneric(const Bailout& bailout) const {
  const Frame& frame = path_.before().frame();
  if (!policy_.has_generic_forms || path_.before().transaction != nullptr ||
      frame.position == kReturned || !cpython::StackUseOf(frame.instruction()).has_value())
    return false;
  switch (bailout.cause.reason) {
    // These are about the references that the run itself holds, or about the frame as a whole.
    case Reason::kObjectMayDie:
    case Reason::kDependsOnTemporary:
    case Reason::kAssignmentToArrayAttribute:
    case Reason::kCalleeUnderDebugger:
    case Reason::kIdentityOfNumbers:
    case Reason::kExceptionHasBeenHandled:
      return false;
    default:
      return bailout.kind != ir::ExitKind::kSpeculation;
  }
}

bool DeoptBuilder::IsGenericIf(Behaviour behaviour) {
  return CanBeGeneric({Reason::kOperationFails}) && (BehavioursHere() & behaviour) != 0;
}

void DeoptBuilder::NoteHowToAvoid(const ir::Exit* exit, uint8_t behaviours) {
  if (CanBeGeneric({exit->cause, exit->kind}) && (behaviours & ~BehavioursHere()) != 0)
    graph_.DetailsOf(exit).avoided_by = behaviours;
}

bool DeoptBuilder::MaySpeculateHere() const {
  if (request_.exports.has_value()) return request_.exports->speculates;
  const Frame& frame = path_.UsersFrame();
  return !frame.profile->failed_speculations.contains(frame.position);
}

bool DeoptBuilder::Speculate(ir::Value* condition, const Cause& cause) {
  if (builder_.IsKnown(condition)) return true;
  if (condition->Is(0) || !MaySpeculateHere() || heap_.HasChangedObjects()) return false;
  builder_.Check(condition, RollBack({cause}));
  return true;
}

bool DeoptBuilder::SpeculateOnErrorPolicy() {
  if (!policy_.reports_arithmetic_errors) return true;
  if (!MaySpeculateHere()) return false;
  ReportIf(builder_.Bool(true), kMayOccur | kAllFpErrors, "", 0);
  builder_.region()->nodes.back()->exit = RollBack({Reason::kArithmeticErrorWouldRaise});
  return true;
}

ir::Node* DeoptBuilder::Report(ir::Op op, const ir::Values& operands, const std::string& name,
                               uint32_t possible) {
  ir::Node* report = builder_.Append(op, operands);
  report->exit = FailureExit();
  std::vector<ir::ErrorSite>& sites = builder_.graph().error_sites;
  report->site = static_cast<int>(sites.size());
  sites.push_back({{{name, possible, builder_.location()}}, report->exit->snapshot->id});
  return report;
}

void DeoptBuilder::ReportIf(ir::Value* condition, uint32_t errors, const std::string& name,
                            uint32_t possible) {
  if (condition->Is(0)) return;
  Report(ir::Op::kReportIf, {condition}, name, possible)->attributes =
      ir::ReportIfAttributes{errors};
}

void DeoptBuilder::ReportResult(ir::Op op, const ir::Values& operands, const std::string& name,
                                uint32_t possible) {
  Report(ir::Op::kReportResult, operands, name, possible)->attributes =
      ir::ReportResultAttributes{op};
}

void DeoptBuilder::Poll(int counter) {
  const bool keeps_work = path_.state().transaction == nullptr;
  ir::Node* poll = builder_.Append(ir::Op::kPoll, {});
  poll->attributes =
      ir::PollAttributes{.may_speculate = keeps_work && MaySpeculateHere(), .counter = counter};
  poll->exit = RollBack({keeps_work ? Reason::kPoll : Reason::kTransactionInterrupted});
}

ir::Exit* DeoptBuilder::Return(const AbstractValue* result) {
  ir::Exit* exit =
      graph_.NewExit({Reason::kReturn}, graph_.NewSnapshot(path_.state().frame_state, result));
  builder_.Append(ir::Op::kExit, {})->exit = exit;
  path_.state().cursor = nullptr;
  return exit;
}

void DeoptBuilder::ExitFor(const Bailout& bailout) {
  const State& before = path_.before();
  RequireNoChange(bailout.cause);
  locals_.survey.NoteExit(before.frame_state, bailout);
  LocateBailout(bailout);
  ir::Exit* exit = nullptr;
  // Rolling back needs no new snapshot, but repeats work. That is acceptable for an error.
  if (bailout.kind == ir::ExitKind::kError || bailout.kind == ir::ExitKind::kHost) {
    exit = RollBack(bailout);
  } else if (before.frame().bytecode().AlwaysRaises(before.frame().position)) {
    exit = RollBack({Reason::kExceptionRaised});
  } else if (before.frame_state.IsInGradient()) {
    exit = RollBack({bailout.cause, ir::ExitKind::kError, /*refuses_gradient=*/true});
  } else {
    exit = BreakExit(bailout);
  }
  if (CanBeGeneric(bailout)) NoteHowToAvoid(exit, kRuns);
  builder_.Append(ir::Op::kExit, {})->exit = exit;
}

// A bailout in a gradient becomes an error for the user to read, so it names a line of their code.
void DeoptBuilder::LocateBailout(const Bailout& bailout) {
  if (bailout.place.has_value()) return graph_.Locate(*bailout.place);
  if (!path_.before().frame_state.IsInGradient()) return;
  for (const Frame& frame : std::views::reverse(path_.before().frame_state.frames)) {
    const CodeProfile& profile = *frame.profile;
    if (profile.package.empty() && !profile.is_library && !profile.is_prelude)
      return graph_.Locate(frame);
  }
}

// Makes an exit just before the instruction. A graph break inside a library, where users can do
// nothing about it, is moved to the call of that library.
ir::Exit* DeoptBuilder::BreakExit(const Bailout& bailout) {
  State& before = path_.before();
  const std::vector<Frame>& frames = before.frame_state.frames;
  // The outermost frame of an export only calls the user's function.
  const size_t own = request_.exports.has_value() ? 1 : 0;
  for (size_t depth = own + 1; bailout.kind == ir::ExitKind::kUnsupported && depth < frames.size();
       ++depth) {
    if (frames[depth].is_decorated) break;
    if (!frames[depth].profile->IsForeignTo(*frames[own].profile)) continue;
    const std::string name = ToString(frames[depth].bytecode().code()->co_name);
    const Frame& inner = path_.UsersFrame();
    const std::string file = ToString(inner.bytecode().code()->co_filename);
    const std::string place =
        absl::StrCat(file.substr(file.rfind('/') + 1), ":", inner.instruction().line);
    points_.BailOutInFrame(depth - 1, {{Reason::kCallOfLibraryFunction, name,
                                        ToString(inner.bytecode().code()->co_qualname), place,
                                        bailout.cause.Message()}});
  }
  if (before.transaction != nullptr) points_.BailOutOfTransaction(bailout.cause);
  locals_.ForgetDeadValues(before.frame_state);
  return graph_.NewExit(bailout, graph_.NewSnapshot(before.frame_state));
}

// An instruction that has changed a real object cannot be repeated after an exit. So capture starts
// again, and bails out before that instruction.
void DeoptBuilder::RequireNoChange(const Cause& cause) {
  if (!heap_.HasChangedObjects() || path_.before().transaction != nullptr) return;
  points_.BailOutInFrame(path_.before().frame_state.frames.size() - 1,
                         {{Reason::kAfterObjectChanged, cause.Message()}});
}

ir::Exit* DeoptBuilder::RollBack(const Bailout& bailout) {
  DeoptPoint& point = *path_.before().deopt_point;
  if (point.snapshot == nullptr) point.snapshot = graph_.NewSnapshot(point.frame_state);
  return graph_.NewExit(bailout, point.snapshot);
}

ir::Exit* DeoptBuilder::FailureExit() {
  graph_.NoteNumpyOperation();
  ir::Exit*& exit = path_.before().deopt_point->failure;
  const std::vector<ir::SourceLocation>& locations = builder_.graph().locations;
  if (exit == nullptr || locations[exit->location] != locations[builder_.location()])
    exit = RollBack({Reason::kOperationNeedsNumpy});
  return exit;
}

ir::Exit* DeoptBuilder::OperationExit(int feedback_slot) {
  ir::Exit* exit = RollBack({Reason::kOperationFails});
  graph_.DetailsOf(exit).feedback_slot = feedback_slot;
  NoteHowToAvoid(exit, kRuns | kFails);
  return exit;
}

ir::Exit* DeoptBuilder::ExitAfterInstruction(const Cause& cause) {
  FrameState frame_state = path_.LatestFrameState();
  locals_.ForgetDeadValues(frame_state);
  return graph_.NewExit({cause}, graph_.NewSnapshot(frame_state));
}

ir::Exit* DeoptBuilder::ExitBeforeInstruction() {
  if (path_.before().transaction != nullptr) return OperationExit();
  FrameState frame_state = path_.before().frame_state;
  locals_.ForgetDeadValues(frame_state);
  return graph_.NewExit({Reason::kIteratorRaises}, graph_.NewSnapshot(frame_state));
}

ir::Exit* DeoptBuilder::ExitInCall(int feedback_slot) {
  ir::Exit* exit = ExitAfterInstruction(Reason::kCallRaisesOrLeaves);
  graph_.DetailsOf(exit).feedback_slot = feedback_slot;
  return exit;
}

ir::Exit* DeoptBuilder::NewExitOfTransaction(const Cause& cause) {
  return graph_.NewExit({cause}, graph_.NewSnapshot(path_.before().transaction->frame_state));
}

ir::Snapshot* DeoptBuilder::NewSnapshotOfDeoptPoint() {
  return graph_.NewSnapshot(path_.before().deopt_point->frame_state);
}

}  // namespace stillframe::capture::core
