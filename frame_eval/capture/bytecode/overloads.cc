// Inlines the special methods of the user's classes, such as `__add__` and `__bool__`.
//
// It picks the method that Python would try first. An operator's operands stay on the stack during
// the call, so that the interpreter can go on to the other method after `NotImplemented`.
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/operators.h"

namespace stillframe::capture {
namespace {

bool Has(Context& context, const AbstractValue* value, PyObject* name) {
  return LookUpInClass(context, value, name)->form != Form::kEmpty;
}

bool CallBinary(Context& context, PyObject* name, const AbstractValues& operands, ResultUse use) {
  const AbstractValues arguments =
      use == ResultUse::kRightOperand ? AbstractValues{operands[1], operands[0]} : operands;
  if (!HasUserClass(arguments[0]) || !IsPythonFunction(LookUpInClass(context, arguments[0], name)))
    return false;
  for (const AbstractValue* operand : operands) context.path.Push(operand);
  return CallSpecial(context, name, arguments, use);
}

// Whether the class of `right` may be a proper subclass of that of `left`. Python would then try
// the reflected method first.
bool IsOfSubclass(Context& context, const AbstractValue* right, const AbstractValue* left) {
  if (!HasUserClass(right)) return false;
  const AbstractValue* base = context.inputs.Canonical(context.objects.ClassOf(left));
  const AbstractValue* derived = context.inputs.Canonical(context.objects.ClassOf(right));
  return base != derived &&
         !context.inputs.Read(Source::Kind::kIsInstanceOf, derived, base->input)->Is(Py_Ellipsis);
}

}  // namespace

bool CallSpecial(Context& context, PyObject* name, const AbstractValues& operands, ResultUse use) {
  if (!HasUserClass(operands[0])) return false;
  const AbstractValue* method = LookUpInClass(context, operands[0], name);
  if (!IsPythonFunction(method)) return false;
  Invoke(context, method, {.positional = operands, .use = use, .needs_frame = true});
  return true;
}

bool CallOverload(Context& context, Operator op, const AbstractValues& operands, bool in_place) {
  if (cpython::IsUnary(op)) return CallSpecial(context, cpython::MethodOf(op), operands);
  const AbstractValue* left = operands[0];
  const AbstractValue* right = operands[1];
  PyObject* method = cpython::MethodOf(op);
  if (HasUserClass(left)) {
    if (in_place && Has(context, left, cpython::MethodOf(op, true))) {
      return CallBinary(context, cpython::MethodOf(op, true), operands, ResultUse::kLeftOperand);
    }
    if (TypeOf(right) == nullptr && right->form == Form::kObject) return false;
    if (IsOfSubclass(context, right, left)) return false;
    const bool is_inherited = InheritsFrom(context, left, &PyBaseObject_Type, method);
    if (is_inherited && op == Operator::kNotEqual) {
      return CallBinary(context, Name<"__eq__">(), operands, ResultUse::kInequality);
    }
    if (!is_inherited && Has(context, left, method))
      return CallBinary(context, method, operands, ResultUse::kLeftOperand);
    // Between two instances of one class, Python tries a reflected method only for a comparison.
    if (!cpython::IsComparison(op) && TypeOf(left) == TypeOf(right)) return false;
  } else if (!left->is_python_scalar() && left->form != Form::kComplex) {
    return false;
  }
  // The reflected method runs only if the left operand refuses. A Python number accepts instances
  // of subclasses of numbers, which these two traits rule out.
  const bool is_refused = HasUserClass(right) && (HasTrait(context, right, Trait::kMakesPlainly) ||
                                                  HasTrait(context, right, Trait::kIsPlainTuple));
  return is_refused &&
         CallBinary(context, cpython::ReflectedMethodOf(op), operands, ResultUse::kRightOperand);
}

bool CallTruthMethod(Context& context, const AbstractValue* value) {
  if (!HasUserClass(value)) return false;
  const AbstractValue* method = LookUpInClass(context, value, Name<"__bool__">());
  if (method->form == Form::kEmpty)
    return CallSpecial(context, Name<"__len__">(), {value}, ResultUse::kTruthOfLength);
  if (!IsPythonFunction(method)) return false;
  context.path.Push(value);
  return CallSpecial(context, Name<"__bool__">(), {value}, ResultUse::kTruth);
}

}  // namespace stillframe::capture
