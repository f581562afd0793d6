// Interprets operators, subscripts and formatting.
#include "frame_eval/cpython/operators.h"

#include <array>

#include "frame_eval/interpreter/interpreter.h"
#include "frame_eval/interpreter/temporaries.h"

namespace stillframe::interpreter {
namespace {

using cpython::Instruction;
using cpython::Operator;
using enum cpython::Opcode;

// If this is `text += more` on a local, unbinds the local and returns true. CPython does the same,
// so that the string can grow in place and a loop of such statements takes linear time.
bool UnbindStringToGrow(Interpreter& interpreter) {
  const Instruction& next = interpreter.bytecode[interpreter.position + 1];
  if (!PyUnicode_CheckExact(interpreter.Peek(2)) || !PyUnicode_CheckExact(interpreter.Peek(1)) ||
      next.opcode != kStoreLocal ||
      interpreter.frame.locals()[next.argument] != interpreter.Peek(2)) {
    return false;
  }
  interpreter.frame.SwapLocal(next.argument, {});
  return true;
}

Result Apply(Interpreter& interpreter, Operator op, bool in_place) {
  if (op == Operator::kAdd && UnbindStringToGrow(interpreter)) {
    const PyRef more = interpreter.Pop();
    PyObject* text = interpreter.Pop().release();
    PyUnicode_Append(&text, more.get());
    return interpreter.Replace(0, text);
  }
  if (!in_place && op < Operator::kLess)
    return interpreter.Replace(2, ApplyToStack(interpreter, op));
  const int count = cpython::IsUnary(op) ? 1 : 2;
  return interpreter.Replace(
      count, cpython::ApplyOperator(op, in_place, interpreter.Peek(count), interpreter.Peek(1)));
}

Result Test(Interpreter& interpreter, int count, int truth, bool negated) {
  return interpreter.Replace(count, truth < 0 ? nullptr : PyBool_FromLong((truth != 0) != negated));
}

}  // namespace

Result StepOperator(Interpreter& interpreter, const Instruction& instruction) {
  PyObject* top = interpreter.Peek(1);
  switch (instruction.opcode) {
    case kOperator:
      return Apply(interpreter, static_cast<Operator>(instruction.argument), instruction.flag);
    case kToBool:
      return Test(interpreter, 1, PyObject_IsTrue(top), instruction.flag);
    case kIs:
      return Test(interpreter, 2, int{interpreter.Peek(2) == top}, instruction.flag);
    case kContains:
      return Test(interpreter, 2, PySequence_Contains(top, interpreter.Peek(2)), instruction.flag);
    case kGetItem:
      return interpreter.Replace(2, PyObject_GetItem(interpreter.Peek(2), top));
    case kSetItem:
      return interpreter.Discard(3,
                                 PyObject_SetItem(interpreter.Peek(2), top, interpreter.Peek(3)));
    case kDeleteItem:
      return interpreter.Discard(2, PyObject_DelItem(interpreter.Peek(2), top));
    case kConvert: {
      constexpr std::array kConversions = {PyObject_Str, PyObject_Repr, PyObject_ASCII};
      return interpreter.Replace(1, kConversions[instruction.argument - 1](top));
    }
    default:
      if (!instruction.flag) return interpreter.Replace(1, PyObject_Format(top, nullptr));
      return interpreter.Replace(2, PyObject_Format(interpreter.Peek(2), top));
  }
}

}  // namespace stillframe::interpreter
