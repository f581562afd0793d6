#include "frame_eval/interpreter/interpreter.h"

#include <string_view>

#include "frame_eval/cpython/delegation.h"
#include "frame_eval/cpython/diversion.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/guards/lifetimes.h"
#include "frame_eval/hook/argument_handover.h"
#include "frame_eval/interpreter/temporaries.h"

namespace stillframe::interpreter {

using cpython::Instruction;
using enum cpython::Opcode;

namespace {

// The Python function that receives a call's arguments with no other code in between, or null.
PyObject* FunctionBehind(PyObject* callable) {
  if (PyMethod_Check(callable)) callable = PyMethod_GET_FUNCTION(callable);
  if (IsWrapper(callable)) callable = reinterpret_cast<WrapperHead*>(callable)->callable;
  return PyFunction_Check(callable) ? callable : nullptr;
}

// For `next(generator)` and `generator.send(value)` this is the generator.
PyObject* CalleeOf(std::span<PyObject* const> operands) {
  PyObject* callable = operands[0];
  const bool is_bound = PyCFunction_CheckExact(callable);
  if (!is_bound && !Py_IS_TYPE(callable, &PyMethodDescr_Type)) return callable;
  PyObject* self = is_bound ? PyCFunction_GET_SELF(callable) : nullptr;
  if ((self == nullptr || !PyGen_CheckExact(self)) && operands.size() > 1) self = operands[1];
  if (self == nullptr || !PyGen_CheckExact(self)) return callable;
  const std::string_view name =
      (is_bound ? reinterpret_cast<PyCFunctionObject*>(callable)->m_ml
                : reinterpret_cast<PyMethodDescrObject*>(callable)->d_method)
          ->ml_name;
  return name == "next" || name == "send" ? self : callable;
}

}  // namespace

std::span<PyObject* const> Interpreter::Top(int count) const { return Borrowed(stack).last(count); }

Result Interpreter::Replace(int count, PyObject* result) {
  if (Discard(count, result != nullptr ? 0 : -1) == Result::kRaised) return Result::kRaised;
  stack.push_back(PyRef::Steal(result));
  return Result::kDone;
}

Result Interpreter::Discard(int count, int status) {
  if (status < 0) return Result::kRaised;
  for (int i = 0; i < count; ++i) Pop();
  return Result::kDone;
}

Result Interpreter::Step() {
  const Instruction& present = instruction();
  frame.MoveTo(present);
  bool jumps = false;
  const Result result =
      present.target != cpython::kNoPosition ? Jump(present, jumps) : Execute(present);
  if (result == Result::kDone) position = jumps ? present.target : position + 1;
  return result;
}

bool Interpreter::Unwind(Result cause) {
  const Instruction& present = instruction();
  if (cause == Result::kRaised) frame.AddToTraceback();
  Discard(static_cast<int>(stack.size()) - present.handler_depth, 0);
  if (present.handler == cpython::kNoPosition) return false;
  PyRef exception = TakeException();
  if (present.handler_takes_place && !stack.emplace_back(frame.Place())) return false;
  stack.push_back(std::move(exception));
  position = present.handler;
  return true;
}

Result Interpreter::Jump(const Instruction& instruction, bool& jumps) {
  if (instruction.opcode == kJump) {
    jumps = true;
    return Result::kDone;
  }
  if (instruction.opcode == kForNext) {
    PyObject* iterator = Peek(instruction.argument);
    if (PyIter_Check(iterator) == 0) return Result::kNeedsCPython;
    const bool is_generator = PyGen_CheckExact(iterator);
    if (is_generator) BeforeCall(iterator);
    PyObject* item =
        is_generator ? cpython::NextOfGenerator(frame.thread(), iterator) : PyIter_Next(iterator);
    if (is_generator) AfterCall();
    jumps = item == nullptr && PyErr_Occurred() == nullptr;
    return jumps ? Discard(instruction.argument, 0) : Replace(0, item);
  }
  const int test =
      instruction.opcode == kJumpIfNone ? int{Peek(1) == Py_None} : PyObject_IsTrue(Peek(1));
  jumps = (test != 0) == instruction.flag;
  return Discard(instruction.opcode == kJumpOrPop && jumps ? 0 : 1, test);
}

Result Interpreter::Call(const Instruction& instruction) {
  const int slots = instruction.argument + 2;
  const auto first = stack.end() - slots;
  if (!first[1]) std::swap(first[0], first[1]);
  const std::span<PyObject* const> operands = Top(first[0] ? slots : slots - 1);
  const size_t keywords = instruction.object != nullptr ? PyTuple_GET_SIZE(instruction.object) : 0;
  if (keywords == 0 && !first[0]) {
    if (const auto result = TryToCallOnTemporaries(*this, operands[0], instruction.argument))
      return Replace(slots, *result);
  }
  // A temporary argument must die as soon as the callee releases it; see hook/argument_handover.h.
  std::optional<ArgumentHandover> handover;
  if (std::ranges::any_of(operands, IsNoticeableLastReference)) {
    if (PyObject* function = FunctionBehind(operands[0])) {
      handover.emplace(function, [this, count = operands.size()] {
        for (PyRef& argument : std::span(stack).last(count - 1)) argument = PyRef::Borrow(Py_None);
      });
    }
  }
  BeforeCall(CalleeOf(operands));
  PyObject* result = PyObject_Vectorcall(
      operands[0], operands.data() + 1,
      (operands.size() - 1 - keywords) | PY_VECTORCALL_ARGUMENTS_OFFSET, instruction.object);
  AfterCall();
  return Replace(slots, result);
}

Result Interpreter::CallUnpacked(bool has_keywords) {
  const int slots = has_keywords ? 4 : 3;
  const std::span<PyObject* const> operands = Top(slots);
  PyObject* callable = operands[0] != nullptr ? operands[0] : operands[1];
  if (!IsIterable(operands[2])) return Result::kNeedsCPython;
  const PyRef arguments = PyRef::Steal(PySequence_Tuple(operands[2]));
  if (!arguments) return Result::kRaised;
  BeforeCall(callable);
  PyObject* result = PyObject_Call(callable, arguments.get(), has_keywords ? operands[3] : nullptr);
  AfterCall();
  return Replace(slots, result);
}

Result Interpreter::Execute(const Instruction& instruction) {
  const cpython::Opcode opcode = instruction.opcode;
  switch (opcode) {
    case kNop:
      return Result::kDone;
    case kLoadConstant:
      return Replace(0, Py_NewRef(instruction.object));
    case kPushEmpty:
      stack.emplace_back();
      std::swap(stack.back(), stack.end()[-1 - instruction.argument]);
      return Result::kDone;
    case kPop:
      return Discard(1, 0);
    case kCopy:
      stack.push_back(PyRef::Borrow(Peek(instruction.argument)));
      return Result::kDone;
    case kSwap:
      std::swap(stack.back(), stack.end()[-instruction.argument]);
      return Result::kDone;
    case kGetIterator:
      return Replace(1, PyObject_GetIter(Peek(1)));
    case kCall:
      return Call(instruction);
    case kCallUnpacked:
      return CallUnpacked(instruction.flag);
    case kCallSuper:
      return Replace(
          3, PyObject_Vectorcall(Peek(3), Top(2).data(), instruction.flag ? 2 : 0, nullptr));
    case kMakeFunction:
      return Replace(1, cpython::NewFunction(Peek(1), PyFunction_GET_GLOBALS(frame.function())));
    case kSetFunctionPart:
      std::swap(stack.back(), stack.end()[-2]);
      cpython::SetFunctionPart(Peek(2), static_cast<cpython::FunctionPart>(instruction.argument),
                               PyRef::Borrow(Peek(1)));
      return Discard(1, 0);
    case kReturn:
      return Result::kReturned;
    case kStartGenerator:
      return frame.BelongsToGenerator() ? Replace(0, Py_NewRef(Py_None)) : Result::kNeedsCPython;
    default:
      break;
  }
  if (opcode >= kLoadLocal && opcode <= kCopyClosure) return StepVariable(*this, instruction);
  if (opcode >= kLoadGlobal && opcode <= kRequireContext) return StepName(*this, instruction);
  if (opcode >= kOperator && opcode <= kFormat) return StepOperator(*this, instruction);
  if (opcode >= kBuildTuple && opcode <= kListToTuple) return StepContainer(*this, instruction);
  if (opcode >= kGetLength && opcode <= kMatchClass) return StepPattern(*this, instruction);
  return opcode >= kRaise ? StepException(*this, instruction) : Result::kNeedsCPython;
}

bool IsOrdinaryCall(std::span<PyObject* const> operands) {
  // A built-in function may be one that works on temporaries, or that resumes a generator.
  const bool is_built_in = PyCFunction_CheckExact(operands[0]);
  if (is_built_in && operands.size() > 1 && !IsAtom(operands[1])) return false;
  return !PyGen_CheckExact(CalleeOf(operands)) &&
         std::ranges::none_of(operands, IsNoticeableLastReference);
}

bool IsIterable(PyObject* object) {
  return Py_TYPE(object)->tp_iter != nullptr || PySequence_Check(object) != 0;
}

}  // namespace stillframe::interpreter
