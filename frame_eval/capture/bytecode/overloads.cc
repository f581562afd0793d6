// The special methods of the user's classes, called where Python would call them.
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/operators.h"

namespace stillframe::capture {
namespace {

bool Has(Tracer& tracer, const Term* term, PyObject* name) {
  return InClass(tracer, term, name)->form != Form::kEmpty;
}

bool CallBinary(Tracer& tracer, PyObject* name, const Terms& operands, ResultUse use) {
  const Terms arguments =
      use == ResultUse::kRightOperand ? Terms{operands[1], operands[0]} : operands;
  if (!HasUsersClass(arguments[0]) || !IsPythonFunction(InClass(tracer, arguments[0], name)))
    return false;
  for (const Term* operand : operands) tracer.Push(operand);
  return CallSpecial(tracer, name, arguments, use);
}

// Then its reflected method would come first.
bool IsOfSubclass(Tracer& tracer, const Term* right, const Term* left) {
  if (!HasUsersClass(right)) return false;
  const Term* base = tracer.inputs.Canonical(tracer.objects.ClassOf(left));
  const Term* derived = tracer.inputs.Canonical(tracer.objects.ClassOf(right));
  return base != derived &&
         !tracer.inputs.Read(Source::Kind::kIsInstanceOf, derived, base->input)->Is(Py_Ellipsis);
}

}  // namespace

bool CallSpecial(Tracer& tracer, PyObject* name, const Terms& operands, ResultUse use) {
  if (!HasUsersClass(operands[0])) return false;
  const Term* method = InClass(tracer, operands[0], name);
  if (!IsPythonFunction(method)) return false;
  Invoke(tracer, method, {.positional = operands, .use = use, .needs_frame = true});
  return true;
}

bool CallOverload(Tracer& tracer, Operator op, const Terms& operands, bool in_place) {
  if (cpython::IsUnary(op)) return CallSpecial(tracer, cpython::MethodOf(op), operands);
  const Term* left = operands[0];
  const Term* right = operands[1];
  PyObject* method = cpython::MethodOf(op);
  if (HasUsersClass(left)) {
    if (in_place && Has(tracer, left, cpython::MethodOf(op, true))) {
      return CallBinary(tracer, cpython::MethodOf(op, true), operands, ResultUse::kLeftOperand);
    }
    if (TypeOf(right) == nullptr && right->form == Form::kObject) return false;
    if (IsOfSubclass(tracer, right, left)) return false;
    const bool is_inherited = InheritsFrom(tracer, left, &PyBaseObject_Type, method);
    if (is_inherited && op == Operator::kNotEqual) {
      return CallBinary(tracer, Name<"__eq__">(), operands, ResultUse::kInequality);
    }
    if (!is_inherited && Has(tracer, left, method))
      return CallBinary(tracer, method, operands, ResultUse::kLeftOperand);
    // A comparison is reflected even within one class.
    if (!cpython::IsComparison(op) && TypeOf(left) == TypeOf(right)) return false;
  } else if (!left->is_python_scalar() && left->form != Form::kComplex) {
    return false;
  }
  // Python's numbers take those of their subclasses.
  const bool is_refused = HasUsersClass(right) && (HasTrait(tracer, right, Trait::kMakesPlainly) ||
                                                   HasTrait(tracer, right, Trait::kIsTupleAlone));
  return is_refused &&
         CallBinary(tracer, cpython::ReflectedMethodOf(op), operands, ResultUse::kRightOperand);
}

bool CallTruthMethod(Tracer& tracer, const Term* term) {
  if (!HasUsersClass(term)) return false;
  const Term* method = InClass(tracer, term, Name<"__bool__">());
  if (method->form == Form::kEmpty)
    return CallSpecial(tracer, Name<"__len__">(), {term}, ResultUse::kTruthOfLength);
  if (!IsPythonFunction(method)) return false;
  tracer.Push(term);
  return CallSpecial(tracer, Name<"__bool__">(), {term}, ResultUse::kTruth);
}

}  // namespace stillframe::capture
