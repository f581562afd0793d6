// Captures `return`. In the outermost frame it ends the region. An inlined frame is first only
// marked as returned, so that its paths can be joined before `ResumeCaller` goes on in the caller.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

const AbstractValue* RequireLength(Context& context, const AbstractValue* result) {
  if (!result->is_python_scalar() || result->dtype() != DType::kInt64)
    core::BailOutOn(Reason::kLengthOfOtherType, result);
  context.deopt.Check(context.builder.LessEqual(context.builder.Int(0), result->ir_value),
                      Reason::kLengthNegative);
  return result;
}

// Checks and converts a result as `use` says, and returns the values that the caller is to push.
AbstractValues Use(Context& context, ResultUse use, const AbstractValue* result) {
  if (use == ResultUse::kPush || use == ResultUse::kItemOfIterator) return {result};
  if (use == ResultUse::kDrop) return {};
  result = core::Resolve(context, result);
  switch (use) {
    case ResultUse::kInitialize:
      if (!result->Is(Py_None)) core::BailOut(Reason::kInitReturnsValue);
      return {};
    case ResultUse::kLength:
    case ResultUse::kTruthOfLength:
      return {RequireLength(context, result)};
    case ResultUse::kMembership: {
      const bool negated = context.path.state().frame_state.frames.end()[-2].instruction().flag;
      ir::Value* truth = Truth(context, result);
      return {context.values.Python(negated ? context.builder.Not(truth) : truth)};
    }
    case ResultUse::kIterator:
      if (!result->is_iterator() &&
          (TypeOf(result) == nullptr ||
           LookUpInClass(context, result, Name<"__next__">())->form == Form::kEmpty))
        core::BailOut(Reason::kIterReturnsNoIterator);
      return {result};
    case ResultUse::kTruth:
      if (TypeOf(result) != &PyBool_Type) core::BailOut(Reason::kBoolReturnsNoBool);
      return {result};
    default:
      if (result->Is(Py_NotImplemented) ||
          (result->form == Form::kObject && result->type == nullptr)) {
        core::BailOut(Reason::kOperatorMayReturnNotImplemented);
      }
      return {use == ResultUse::kInequality
                  ? context.values.Python(context.builder.Not(Truth(context, result)))
                  : result};
  }
}

// Finishes a loop head that has asked a generator for an item; see `ResultUse::kNextItem`.
void ResumeLoop(core::Frame& frame, const AbstractValues& results) {
  const Instruction& head = frame.instruction();
  if (results.size() < 2) {
    frame.slots.resize(frame.slots.size() - head.argument);
    frame.slots.insert(frame.slots.end(), results.begin(), results.end());
    frame.position = head.target;
    return;
  }
  frame.slots.end()[-head.argument] = results[0];
  frame.slots.push_back(results[1]);
  ++frame.position;
}

}  // namespace

void Return(Context& context) {
  const AbstractValue* result = context.path.PopAsItIs();
  std::vector<core::Frame>& frames = context.path.state().frame_state.frames;
  if (!context.policy.is_serialized) context.first_results.emplace(frames.back().profile, result);
  if (frames.size() == 1 && context.entry.function != nullptr)
    return ReturnFromFunction(context, result);
  if (frames.size() == 1 && !context.policy.is_serialized) {
    CheckReleaseOfFrame(context);
    context.deopt.Return(result);
    return;
  }
  // The exported function runs in the second frame. Ending the region there, and not in the first,
  // gives any error the line of the user's `return`.
  if (context.policy.is_serialized && frames.size() <= 2 &&
      context.path.frame().use == ResultUse::kPush && context.path.frame().consumer == nullptr &&
      context.path.frame().differentiation == nullptr)
    return ReturnFromExport(context, result);
  core::Frame& frame = context.path.frame();
  // The frame of a gradient splits this result again. Doing it here first gives any error the line
  // of the user's `return`.
  if (const auto& asker = frames.end()[-2].differentiation;
      asker != nullptr && frame.use == ResultUse::kPush)
    asker->split(context, result);
  if (frame.differentiation != nullptr) {
    frame.slots = frame.differentiation->split(context, result);
  } else if (frame.use == ResultUse::kNextItem) {
    frame.slots =
        frames.end()[-2].instruction().is_yield_from() ? AbstractValues{result} : AbstractValues{};
  } else if (frame.consumer == nullptr) {
    frame.slots = Use(context, frame.use, result);
  } else {
    frame.slots = {
        frame.consumer->finish(context, core::Resolve(context, frames.end()[-2].slots.back()))};
  }
  frame.position = core::kReturned;
}

void Unwind(core::Frame& frame, const AbstractValues& raised) {
  const Instruction& instruction = frame.instruction();
  frame.has_raised = instruction.handler == cpython::kNoPosition;
  frame.slots.resize(frame.has_raised ? 0 : frame.local_count() + instruction.handler_depth);
  frame.slots.insert(frame.slots.end(), raised.begin(), raised.end());
  frame.position = frame.has_raised ? core::kReturned : instruction.handler;
}

void ResumeCaller(core::State& state) {
  std::vector<core::Frame>& frames = state.frame_state.frames;
  const core::Frame callee = std::move(frames.back());
  frames.pop_back();
  if (callee.has_raised) return Unwind(state.frame(), callee.slots);
  AbstractValues& stack = state.frame().slots;
  stack.resize(stack.size() - (callee.consumer != nullptr ? 1 : KeptOperands(callee.use)));
  if (callee.use == ResultUse::kNextItem ||
      (callee.use == ResultUse::kItemOfIterator && callee.slots.empty())) {
    ResumeLoop(state.frame(), callee.slots);
  } else {
    stack.insert(stack.end(), callee.slots.begin(), callee.slots.end());
    if (!RepeatsInstruction(callee.use)) ++state.frame().position;
  }
  if (!state.frame_state.IsInGradient() &&
      std::ranges::all_of(frames,
                          [](const core::Frame& frame) { return frame.consumer == nullptr; }))
    state.transaction = nullptr;
}

}  // namespace stillframe::capture
