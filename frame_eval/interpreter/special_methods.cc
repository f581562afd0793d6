#include "frame_eval/interpreter/special_methods.h"

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/cpython/operators.h"
#include "frame_eval/guards/attributes.h"

namespace stillframe::interpreter {
namespace {

bool HasUsersClass(PyObject* object) { return IsOrdinaryClass(Py_TYPE(object)); }

PyObject* FindMethod(PyObject* object, PyObject* name) {
  return HasUsersClass(object) ? cpython::FindInType(Py_TYPE(object), name) : nullptr;
}

PyObject* MethodOfOperator(const cpython::Instruction& instruction,
                           std::span<PyObject* const> stack) {
  const auto op = static_cast<cpython::Operator>(instruction.argument);
  PyObject* left = stack.end()[cpython::IsUnary(op) ? -1 : -2];
  if (!HasUsersClass(left)) {
    return HasUsersClass(stack.back()) ? FindMethod(stack.back(), cpython::ReflectedMethodOf(op))
                                       : nullptr;
  }
  PyObject* in_place = instruction.flag ? FindMethod(left, cpython::MethodOf(op, true)) : nullptr;
  return in_place != nullptr ? in_place : FindMethod(left, cpython::MethodOf(op));
}

}  // namespace

PyObject* SpecialMethodOf(const cpython::Instruction& instruction,
                          std::span<PyObject* const> stack) {
  using enum cpython::Opcode;
  switch (instruction.opcode) {
    case kOperator:
      return MethodOfOperator(instruction, stack);
    case kGetItem:
      return FindMethod(stack.end()[-2], Name<"__getitem__">());
    case kSetItem:
      return FindMethod(stack.end()[-2], Name<"__setitem__">());
    case kLoadAttribute: {
      PyObject* found = FindMethod(stack.back(), instruction.object);
      return found != nullptr && Py_IS_TYPE(found, &PyProperty_Type) ? cpython::FirstFieldOf(found)
                                                                     : nullptr;
    }
    default:
      return nullptr;
  }
}

}  // namespace stillframe::interpreter
