// Captures truth tests, `is`, `in`, and `==` of values other than numbers. They are decided at
// capture where the forms of the values allow it, and otherwise become operations on real objects.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "codegen/ir/arrays.h"
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

using ir::Value;

bool IsSingleton(const AbstractValue* value) {
  return value->Is(Py_None) || value->Is(Py_Ellipsis) || value->Is(Py_NotImplemented);
}
// Whether the value is anything but a real object whose class is still unknown.
bool HasKnownClass(const AbstractValue* value) {
  return value->form != Form::kObject || value->type != nullptr;
}
bool IsConstantOrInput(const AbstractValue* value) {
  return value->form == Form::kConstant || value->form == Form::kInput;
}

// Compares at capture, or returns null. Strings, dtypes, types and `None` run none of the user's
// code when they are compared.
Value* ConstantsEqual(Context& context, const AbstractValue* left, const AbstractValue* right) {
  const auto can_be_constant = [&](const AbstractValue* value) {
    return value->form == Form::kConstant
               ? !PyBytes_Check(value->object)
               : value->IsObjectOf(&PyUnicode_Type) && !context.request.generalizes;
  };
  if (!can_be_constant(left) || !can_be_constant(right)) return nullptr;
  const int equal = PyObject_RichCompareBool(context.inputs.AsConstant(left),
                                             context.inputs.AsConstant(right), Py_EQ);
  if (equal >= 0) return context.builder.Bool(equal != 0);
  DropError();
  core::BailOut(Reason::kComparisonRaises);
}

// Compares two items of containers. Python tries identity before equality, which matters only for
// two NaNs, so that case deoptimises.
Value* ItemsEqual(Context& context, const AbstractValue* left, const AbstractValue* right) {
  ir::Builder& builder = context.builder;
  left = core::Resolve(context, left);
  right = core::Resolve(context, right);
  if (left->is_array() || right->is_array()) core::BailOut(Reason::kComparisonOfArrayContainers);
  if (std::ranges::any_of(std::array{left, right}, [](const AbstractValue* value) {
        return value->is_scalar() && IsComplex(value->dtype());
      }))
    core::BailOut(Reason::kComparisonOfComplexContainers);
  if (left->is_scalar() && right->is_scalar() && IsFloat(left->dtype()) &&
      IsFloat(right->dtype())) {
    context.deopt.Check(builder.Not(builder.And(builder.Apply(ir::Op::kIsNan, {left->ir_value}),
                                                builder.Apply(ir::Op::kIsNan, {right->ir_value}))),
                        Reason::kComparisonOfNanContainers);
  }
  if (left->form == Form::kComplex && right->form == Form::kComplex) {
    return builder.And(ItemsEqual(context, left->items[0], right->items[0]),
                       ItemsEqual(context, left->items[1], right->items[1]));
  }
  return Truth(context, ApplyOperator(context, Operator::kEqual, {left, right}));
}

// Whether comparing the two may warn, and so must be skipped wherever Python would skip it. A
// Python number is cast to the type of a narrow NumPy scalar first, and that can overflow.
bool MayWarn(const AbstractValue* left, const AbstractValue* right) {
  const auto is_narrow = [](const AbstractValue* value) {
    return value->form == Form::kNumpyScalar && IsInexact(value->dtype()) &&
           value->dtype() != DType::kFloat64;
  };
  const auto holds_narrow = [&](const AbstractValue* value) {
    return is_narrow(value) || std::ranges::any_of(value->items, is_narrow);
  };
  return holds_narrow(left) != holds_narrow(right) || (holds_narrow(left) && !left->items.empty());
}

Value* TuplesEqual(Context& context, const AbstractValue* left, const AbstractValue* right) {
  const std::optional<AbstractValues> first = UnrolledItems(context, left);
  const std::optional<AbstractValues> second =
      first.has_value() ? UnrolledItems(context, right) : std::nullopt;
  if (!first.has_value() || !second.has_value()) return nullptr;
  Value* equal = context.builder.Bool(true);
  for (size_t i = 0; i < std::min(first->size(), second->size()); ++i) {
    if (MayWarn((*first)[i], (*second)[i]) &&
        !context.path.Decide(std::exchange(equal, context.builder.Bool(true))))
      return context.builder.Bool(false);
    equal = context.builder.And(equal, ItemsEqual(context, (*first)[i], (*second)[i]));
  }
  return first->size() == second->size() ? equal : context.builder.Bool(false);
}

bool GoesByIdentity(Context& context, const AbstractValue* value) {
  if (TypeOf(value) == nullptr) return false;
  return IsSingleton(value) ||
         (InheritsFrom(context, value, &PyBaseObject_Type, Name<"__eq__">()) &&
          InheritsFrom(context, value, &PyBaseObject_Type, Name<"__ne__">()));
}

bool IsNumberOrText(const AbstractValue* value) {
  return value->is_python_scalar() || TypeOf(value) == &PyUnicode_Type;
}

Value* AreSameObjects(Context& context, const AbstractValue* left, const AbstractValue* right) {
  ir::Builder& builder = context.builder;
  if (left->form == Form::kObject && right->form == Form::kObject)
    return context.objects.Ask({Operation::Kind::kAreSame}, {left, right}, DType::kBool);
  if (left->form == Form::kConstant && right->form == Form::kConstant)
    return builder.Bool(left->object == right->object);
  if (right->form == Form::kObject) std::swap(left, right);
  if (left->form == Form::kObject || context.request.generalizes)
    return context.objects.IsSame(left, right);
  const int other = context.inputs.AsInput(right)->input;
  return builder.Bool(
      context.inputs.Ask(Source::Kind::kIsSameAs, context.inputs.AsInput(left), other));
}

bool IsSurelyView(const AbstractValue* value) {
  return value->has_virtual_identity() && value->ir_value->node != nullptr &&
         IsView(value->ir_value->node->op);
}

// CPython has a single object for each small int, so equal ones are identical.
bool IsSmallInt(const AbstractValue* value) {
  return TypeOf(value) == &PyLong_Type && value->is_scalar() &&
         value->ir_value->range.Within({-5, 256});
}

// Decides `is` for two distinct abstract values that are not both real, or returns null if it
// cannot. Distinct tuples or views are usually distinct objects: joins merge them only if they are
// the same object, and one that is stored while it is still in use is materialised.
Value* AreSameValues(Context& context, const AbstractValue* left, const AbstractValue* right) {
  ir::Builder& builder = context.builder;
  if (left->is_real()) std::swap(left, right);
  if (left->form == Form::kTuple && left->items.empty() && left->type == nullptr)
    return IsTuple(right) ? builder.Equal(Length(context, right), builder.Int(0)) : nullptr;
  if (right->is_scalar() && (IsSmallInt(left) || IsSmallInt(right)))
    return builder.Equal(left->ir_value, right->ir_value);
  if (left->input >= 0 && right->input >= 0 && !right->is_real())
    return builder.Bool(context.inputs.Ask(Source::Kind::kIsSameAs, left, right->input));
  if (context.policy.needs_virtual_objects) return nullptr;
  if (left->is_array()) {
    if (IsSurelyView(left) || (right->is_array() && IsSurelyView(right)))
      return builder.Bool(false);
    return context.objects.Ask({Operation::Kind::kAreSame}, {left, right}, DType::kBool);
  }
  if (!left->has_virtual_identity()) return nullptr;
  if (left->literal != nullptr && !right->is_real())
    return builder.Bool(left->literal == right->literal);
  if (right->is_real() && (left->literal != nullptr || left->input >= 0))
    return context.objects.Ask({Operation::Kind::kAreSame}, {left, right}, DType::kBool);
  return builder.Bool(false);
}

}  // namespace

Value* Truth(Context& context, const AbstractValue* value) {
  ir::Builder& builder = context.builder;
  value = AsBuiltIn(context, core::Resolve(context, value), Name<"__bool__">());
  if (value->is_scalar()) return builder.Cast(value->ir_value, DType::kBool);
  if (value->is_array()) {
    context.deopt.Check(builder.Equal(builder.Product(value->shape()), builder.Int(1)),
                        Reason::kTruthOfArrayAmbiguous);
    return builder.Cast(
        ir::GetElement(builder, value->ir_value, ir::Values(value->rank(), builder.Int(0))),
        DType::kBool);
  }
  if (value->form == Form::kComplex)
    return builder.Or(Truth(context, value->items[0]), Truth(context, value->items[1]));
  if (value->form == Form::kConstant && !value->Is(Py_NotImplemented))
    return builder.Bool(PyObject_IsTrue(value->object) == 1);
  if (value->form == Form::kMethod || value->form == Form::kPartial ||
      TypeOf(value) == &PyLong_Type)
    return builder.Bool(true);
  if (TypeOf(value) == nullptr ||
      LookUpInClass(context, value, Name<"__bool__">())->form != Form::kEmpty) {
    if (value->form != Form::kRange) core::BailOutOn(Reason::kTruthOf, value);
  } else if (LookUpInClass(context, value, Name<"__len__">())->form == Form::kEmpty) {
    return builder.Bool(true);
  }
  return builder.Less(builder.Int(0), Length(context, value));
}

Value* IsSame(Context& context, const AbstractValue* left, const AbstractValue* right) {
  ir::Builder& builder = context.builder;
  left = context.path.Latest(left);
  right = context.path.Latest(right);
  if (left == right) return builder.Bool(true);
  if (!HasKnownClass(left) && !right->is_real()) left = core::Resolve(context, left);
  if (!HasKnownClass(right) && !left->is_real()) right = core::Resolve(context, right);
  if (HasKnownClass(left) && HasKnownClass(right)) {
    if (IsSingleton(left) || IsSingleton(right))
      return builder.Bool(IsConstantOrInput(left) && IsConstantOrInput(right) &&
                          left->object == right->object);
    if (TypeOf(left) == &PyBool_Type && TypeOf(right) == &PyBool_Type)
      return builder.Equal(left->ir_value, right->ir_value);
    const bool are_built_in = TypeOf(left) != nullptr && TypeOf(right) != nullptr &&
                              !(HasUserClass(left) && HasUserClass(right));
    if (are_built_in && TypeOf(left) != TypeOf(right)) return builder.Bool(false);
  }
  // A mutable object that is still virtual has exactly one abstract value.
  if (left->has_identity() || right->has_identity()) return builder.Bool(false);
  if (left->is_real() && right->is_real()) return AreSameObjects(context, left, right);
  if (Value* answer = AreSameValues(context, left, right)) return answer;
  const auto is_number = [](const AbstractValue* value) {
    return value->is_scalar() || value->form == Form::kComplex;
  };
  if ((is_number(left) || is_number(right)) && !context.policy.needs_virtual_objects) {
    context.entry.root->compares_numbers_by_identity = true;
    core::BailOut(Reason::kIdentityOfNumbers);
  }
  core::BailOut({Reason::kIdentityTest, Describe(left), Describe(right)});
}

Value* AreEqual(Context& context, const AbstractValue* left, const AbstractValue* right) {
  if (IsTuple(left) && IsTuple(right)) return TuplesEqual(context, left, right);
  if (Value* equal = ConstantsEqual(context, left, right)) return equal;
  if (IsNumberOrText(left) && IsNumberOrText(right))
    return TypeOf(left) != TypeOf(right) ? context.builder.Bool(false) : nullptr;
  if ((IsNumberOrText(left) || GoesByIdentity(context, left)) &&
      (IsNumberOrText(right) || GoesByIdentity(context, right)))
    return IsSame(context, left, right);
  return nullptr;
}

Value* Contains(Context& context, const AbstractValue* container, const AbstractValue* item) {
  ir::Builder& builder = context.builder;
  if (HasUserClass(container) && PyType_FastSubclass(TypeOf(container), Py_TPFLAGS_DICT_SUBCLASS))
    container = AsContainer(context, container, Name<"__contains__">());
  if (const std::optional<AbstractValues> items = UnrolledItems(context, container)) {
    Value* found = builder.Bool(false);
    for (const AbstractValue* candidate : *items) {
      if (MayWarn(item, candidate) &&
          context.path.Decide(std::exchange(found, builder.Bool(false))))
        return builder.Bool(true);
      found = builder.Or(found, ItemsEqual(context, item, candidate));
    }
    return found;
  }
  if (const AbstractValue* value =
          IsDict(container) ? LookUpAtCapture(context, container, item) : nullptr)
    return builder.Bool(value->form != Form::kEmpty);
  const bool is_hashed = IsDict(container) || TypeOf(container) == &PySet_Type ||
                         TypeOf(container) == &PyFrozenSet_Type ||
                         TypeOf(container) == &PyDictKeys_Type;
  RequireNeed(context, Need::kContainer, container, "`in` on");
  PlainCall test = PlainCall::Of(
      "operator", "contains",
      is_hashed ? Needs(IsDict(container) ? Need::kStorage : Need::kContainer, Need::kKey)
                : Needs(Need::kSearched, Need::kKey),
      {container, item});
  test.call.name = "in";
  test.searches_items = std::ranges::count(std::array{&PyList_Type, &PyTuple_Type,
                                                      &PyDictValues_Type, objects::DequeType()},
                                           TypeOf(container)) != 0;
  return test.Test(context);
}

}  // namespace stillframe::capture
