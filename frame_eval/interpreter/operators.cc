// Operators, subscripts and formatting.
#include "frame_eval/cpython/operators.h"

#include <array>

#include "frame_eval/interpreter/interpreter.h"
#include "frame_eval/interpreter/temporaries.h"

namespace stillframe::step {
namespace {

using cpython::Instruction;
using cpython::Operator;
using enum cpython::Opcode;

// Like CPython, it lets go of the variable in `text += more` first, so that the string grows in
// place and a loop of these takes linear time.
bool GrowsString(Stepper& stepper) {
  const Instruction& next = stepper.bytecode[stepper.position + 1];
  if (!PyUnicode_CheckExact(stepper.Peek(2)) || !PyUnicode_CheckExact(stepper.Peek(1)) ||
      next.opcode != kStoreLocal || stepper.frame.locals()[next.argument] != stepper.Peek(2)) {
    return false;
  }
  stepper.frame.SwapLocal(next.argument, {});
  return true;
}

Result Apply(Stepper& stepper, Operator op, bool in_place) {
  if (op == Operator::kAdd && GrowsString(stepper)) {
    const PyRef more = stepper.Pop();
    PyObject* text = stepper.Pop().release();
    PyUnicode_Append(&text, more.get());
    return stepper.Replace(0, text);
  }
  if (!in_place && op < Operator::kLess) return stepper.Replace(2, ApplyToStack(stepper, op));
  const int count = cpython::IsUnary(op) ? 1 : 2;
  return stepper.Replace(
      count, cpython::ApplyOperator(op, in_place, stepper.Peek(count), stepper.Peek(1)));
}

Result Test(Stepper& stepper, int count, int truth, bool negated) {
  return stepper.Replace(count, truth < 0 ? nullptr : PyBool_FromLong((truth != 0) != negated));
}

}  // namespace

Result StepOperator(Stepper& stepper, const Instruction& instruction) {
  PyObject* top = stepper.Peek(1);
  switch (instruction.opcode) {
    case kOperator:
      return Apply(stepper, static_cast<Operator>(instruction.argument), instruction.flag);
    case kToBool:
      return Test(stepper, 1, PyObject_IsTrue(top), instruction.flag);
    case kIs:
      return Test(stepper, 2, int{stepper.Peek(2) == top}, instruction.flag);
    case kContains:
      return Test(stepper, 2, PySequence_Contains(top, stepper.Peek(2)), instruction.flag);
    case kGetItem:
      return stepper.Replace(2, PyObject_GetItem(stepper.Peek(2), top));
    case kSetItem:
      return stepper.Discard(3, PyObject_SetItem(stepper.Peek(2), top, stepper.Peek(3)));
    case kDeleteItem:
      return stepper.Discard(2, PyObject_DelItem(stepper.Peek(2), top));
    case kConvert: {
      constexpr std::array kConversions = {PyObject_Str, PyObject_Repr, PyObject_ASCII};
      return stepper.Replace(1, kConversions[instruction.argument - 1](top));
    }
    default:
      if (!instruction.flag) return stepper.Replace(1, PyObject_Format(top, nullptr));
      return stepper.Replace(2, PyObject_Format(stepper.Peek(2), top));
  }
}

}  // namespace stillframe::step
