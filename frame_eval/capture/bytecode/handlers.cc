// Captures `raise` where it ends a loop, and the instructions that enter and leave a handler.
//
// Any other `raise` is a generic form or an exit, and only a generic form leads into a handler.
#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {

using cpython::Opcode;

void Raise(Context& context, const Instruction& instruction) {
  core::Frame& frame = context.path.frame();
  if (frame.use != ResultUse::kItemOfIterator || instruction.opcode != Opcode::kRaise ||
      instruction.argument != 1 || instruction.handler != cpython::kNoPosition ||
      !frame.slots.back()->Is(PyExc_StopIteration))
    core::BailOut(Reason::kExceptionRaised);
  // The loop gives up its iterator now, so that this instruction checks the release.
  core::Frame& caller = context.path.state().frame_state.frames.end()[-2];
  caller.slots.end()[-caller.instruction().argument] = context.values.Empty();
  frame.slots = {};
  frame.position = core::kReturned;
}

void StepHandler(Context& context, const Instruction& instruction) {
  // In a region that has begun inside a handler, the rest of the handler is seldom worth compiling.
  if (!context.heap.first_unexposed.has_value() || instruction.opcode == Opcode::kExitWithException)
    core::BailOut(Reason::kExceptionHandled);
  const AbstractValue* top = core::PopToStore(context);
  core::RealObjects& objects = context.objects;
  if (instruction.opcode == Opcode::kMatchException) {
    context.path.Push(context.values.Python(objects.Ask(
        {Operation::Kind::kMatchException}, {context.path.Peek(1), top}, DType::kBool)));
  } else if (instruction.opcode == Opcode::kPushException) {
    context.path.Push(objects.Change({Operation::Kind::kBeginHandler}, {top}, nullptr));
    context.path.Push(top);
  } else {
    objects.Change({Operation::Kind::kEndHandler}, {top}, context.values.None());
  }
}

}  // namespace stillframe::capture
