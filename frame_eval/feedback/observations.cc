#include "frame_eval/feedback/observations.h"

#include "frame_eval/cpython/operators.h"
#include "frame_eval/cpython/stack_use.h"

namespace stillframe {

using enum cpython::Opcode;

int ObservedOperandCount(const cpython::Instruction& instruction) {
  switch (instruction.opcode) {
    case kLoadAttribute:
    case kStoreAttribute:
    case kToBool:
    case kJumpIfTruth:
    case kJumpOrPop:
    case kGetIterator:
    case kUnpack:
      return 1;
    case kOperator:
      return cpython::IsUnary(static_cast<cpython::Operator>(instruction.argument)) ? 1 : 2;
    case kContains:
    case kGetItem:
    case kSetItem:
      return 2;
    case kCall:
      return instruction.argument;
    default:
      return 0;
  }
}

bool ObserveOperands(CodeProfile& profile, int position, std::span<PyObject* const> stack) {
  const cpython::Instruction& instruction = profile.bytecode[position];
  bool is_new = instruction.opcode == kReturn && profile.returns().Note(stack.back());
  for (int depth = ObservedOperandCount(instruction); depth > 0; --depth)
    is_new |= profile.feedback_slots[{position, CodeProfile::SlotOfOperand(depth)}].Note(
        stack.end()[-depth]);
  return is_new;
}

void ObserveResult(CodeProfile& profile, int position, std::span<PyObject* const> stack) {
  const cpython::Instruction& instruction = profile.bytecode[position];
  const std::optional<cpython::StackUse> use = cpython::StackUseOf(instruction);
  if (!use.has_value() || use->gives_bool) return;
  // The compiled forms of these know their results, and they are too common to observe in vain.
  if (instruction.opcode == kLoadGlobal || instruction.opcode == kLoadFromCell) return;
  if (instruction.opcode == kOperator && PyLong_CheckExact(stack.back()) &&
      Guard::Of(stack.back()).kind != Guard::Kind::kInt)
    profile.behaviours[position] |= kFails;
  for (int depth = use->pushes; depth > 0; --depth)
    profile.feedback_slots[{position, CodeProfile::SlotOfResult(depth)}].Note(stack.end()[-depth]);
}

}  // namespace stillframe
