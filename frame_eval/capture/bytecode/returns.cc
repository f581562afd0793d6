// The end of a function, and what its caller does with the result.
#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {
namespace {

const Term* RequireLength(Tracer& tracer, const Term* result) {
  if (!result->is_python_scalar() || result->dtype() != DType::kInt64)
    trace::UnsupportedOn("a length that is", result);
  tracer.Check(tracer.builder.LessEqual(tracer.builder.Int(0), result->value),
               "a length is negative");
  return result;
}

// What the caller is to push.
Terms Use(Tracer& tracer, ResultUse use, const Term* result) {
  if (use == ResultUse::kPush) return {result};
  if (use == ResultUse::kDrop) return {};
  result = tracer.Settle(result);
  switch (use) {
    case ResultUse::kInitialize:
      if (!result->Is(Py_None)) trace::Fails("`__init__` returns a value");
      return {};
    case ResultUse::kLength:
    case ResultUse::kTruthOfLength:
      return {RequireLength(tracer, result)};
    case ResultUse::kMembership: {
      const bool negated = tracer.state().machine.frames.end()[-2].instruction().flag;
      ir::Value* truth = Truth(tracer, result);
      return {tracer.terms.Python(negated ? tracer.builder.Not(truth) : truth)};
    }
    case ResultUse::kTruth:
      if (TypeOf(result) != &PyBool_Type) trace::Fails("`__bool__` returns no bool");
      return {result};
    default:
      if (result->Is(Py_NotImplemented) ||
          (result->form == Form::kObject && result->type == nullptr)) {
        throw trace::Stop{ir::ExitKind::kStep,
                          "an operator's method may leave it to the other operand"};
      }
      return {use == ResultUse::kInequality
                  ? tracer.terms.Python(tracer.builder.Not(Truth(tracer, result)))
                  : result};
  }
}

void ResumeLoop(trace::Frame& frame, const Terms& results) {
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

void Return(Tracer& tracer) {
  const Term* result = tracer.PopAsItIs();
  std::vector<trace::Frame>& frames = tracer.state().machine.frames;
  if (frames.size() == 1 && !tracer.lessons.exports.has_value()) {
    CheckReleaseOfFrame(tracer);
    return tracer.Return(result);
  }
  // The function that is exported is the second, and its `return` has a line to speak of.
  if (tracer.lessons.exports.has_value() && frames.size() <= 2 &&
      tracer.frame().use == ResultUse::kPush && tracer.frame().consumer == nullptr &&
      tracer.frame().differentiation == nullptr)
    return ReturnFromExport(tracer, result);
  trace::Frame& frame = tracer.frame();
  // There, an error has the line of the user's `return`.
  if (const auto& asker = frames.end()[-2].differentiation;
      asker != nullptr && frame.use == ResultUse::kPush)
    asker->split(tracer, result);
  if (frame.differentiation != nullptr) {
    frame.slots = frame.differentiation->split(tracer, result);
  } else if (frame.consumer == nullptr) {
    frame.slots = Use(tracer, frame.use, result);
  } else if (frame.use == ResultUse::kNextItem) {
    frame.slots = frames.end()[-2].instruction().is_yield_from() ? Terms{result} : Terms{};
  } else {
    frame.slots = {frame.consumer->finish(tracer, tracer.Settle(frames.end()[-2].slots.back()))};
  }
  frame.position = trace::kReturned;
}

void ResumeCaller(trace::State& state) {
  std::vector<trace::Frame>& frames = state.machine.frames;
  const trace::Frame callee = std::move(frames.back());
  frames.pop_back();
  Terms& stack = state.frame().slots;
  stack.resize(stack.size() - (callee.consumer != nullptr ? 1 : KeptOperands(callee.use)));
  if (callee.use == ResultUse::kNextItem) {
    ResumeLoop(state.frame(), callee.slots);
  } else {
    stack.insert(stack.end(), callee.slots.begin(), callee.slots.end());
    if (!RepeatsInstruction(callee.use)) ++state.frame().position;
  }
  if (!state.machine.IsInGradient() && std::ranges::all_of(frames, [](const trace::Frame& frame) {
        return frame.consumer == nullptr;
      }))
    state.transaction = nullptr;
}

}  // namespace stillframe::capture
