// Truth, identity, equality and membership of any values.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "codegen/ir/arrays.h"
#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

using ir::Value;

bool IsSingleton(const Term* term) {
  return term->Is(Py_None) || term->Is(Py_Ellipsis) || term->Is(Py_NotImplemented);
}
bool IsOpen(const Term* term) { return term->form != Form::kObject || term->type != nullptr; }
bool IsFixed(const Term* term) {
  return term->form == Form::kConstant || term->form == Form::kInput;
}

// Strings, dtypes, types and `None` compare without running anything of the user's.
Value* ConstantsEqual(Tracer& tracer, const Term* left, const Term* right) {
  const auto can_be_constant = [&](const Term* term) {
    return term->form == Form::kConstant
               ? !PyBytes_Check(term->object)
               : term->IsObjectOf(&PyUnicode_Type) && !tracer.lessons.generalizes;
  };
  if (!can_be_constant(left) || !can_be_constant(right)) return nullptr;
  const int equal = PyObject_RichCompareBool(tracer.inputs.AsConstant(left),
                                             tracer.inputs.AsConstant(right), Py_EQ);
  if (equal >= 0) return tracer.builder.Bool(equal != 0);
  DropError();
  trace::Fails("a comparison raises");
}

// Python compares items by identity first, which two NaNs would show.
Value* ItemsEqual(Tracer& tracer, const Term* left, const Term* right) {
  ir::Builder& builder = tracer.builder;
  left = tracer.Settle(left);
  right = tracer.Settle(right);
  if (left->is_array() || right->is_array())
    trace::Unsupported("a comparison of containers that hold arrays");
  if (std::ranges::any_of(std::array{left, right}, [](const Term* term) {
        return term->is_scalar() && IsComplex(term->dtype());
      }))
    trace::Unsupported("a comparison of containers that hold NumPy's complex numbers");
  if (left->is_scalar() && right->is_scalar() && IsFloat(left->dtype()) &&
      IsFloat(right->dtype())) {
    tracer.Check(builder.Not(builder.And(builder.Apply(ir::Op::kIsNan, {left->value}),
                                         builder.Apply(ir::Op::kIsNan, {right->value}))),
                 "containers that hold NaNs are compared");
  }
  if (left->form == Form::kComplex && right->form == Form::kComplex) {
    return builder.And(ItemsEqual(tracer, left->items[0], right->items[0]),
                       ItemsEqual(tracer, left->items[1], right->items[1]));
  }
  return Truth(tracer, ApplyOperator(tracer, Operator::kEqual, {left, right}));
}

// A Python number that is compared with one of NumPy's is cast, and may overflow with a warning.
bool MayWarn(const Term* left, const Term* right) {
  const auto is_narrow = [](const Term* term) {
    return term->form == Form::kNumpyScalar && IsInexact(term->dtype()) &&
           term->dtype() != DType::kFloat64;
  };
  const auto holds_narrow = [&](const Term* term) {
    return is_narrow(term) || std::ranges::any_of(term->items, is_narrow);
  };
  return holds_narrow(left) != holds_narrow(right) || (holds_narrow(left) && !left->items.empty());
}

Value* TuplesEqual(Tracer& tracer, const Term* left, const Term* right) {
  const std::optional<Terms> first = UnrolledItems(tracer, left);
  const std::optional<Terms> second =
      first.has_value() ? UnrolledItems(tracer, right) : std::nullopt;
  if (!first.has_value() || !second.has_value()) return nullptr;
  Value* equal = tracer.builder.Bool(true);
  for (size_t i = 0; i < std::min(first->size(), second->size()); ++i) {
    if (MayWarn((*first)[i], (*second)[i]) &&
        !tracer.Decide(std::exchange(equal, tracer.builder.Bool(true))))
      return tracer.builder.Bool(false);
    equal = tracer.builder.And(equal, ItemsEqual(tracer, (*first)[i], (*second)[i]));
  }
  return first->size() == second->size() ? equal : tracer.builder.Bool(false);
}

bool GoesByIdentity(Tracer& tracer, const Term* term) {
  if (TypeOf(term) == nullptr) return false;
  return IsSingleton(term) || (InheritsFrom(tracer, term, &PyBaseObject_Type, Name<"__eq__">()) &&
                               InheritsFrom(tracer, term, &PyBaseObject_Type, Name<"__ne__">()));
}

bool IsNumberOrText(const Term* term) {
  return term->is_python_scalar() || TypeOf(term) == &PyUnicode_Type;
}

Value* AreSameObjects(Tracer& tracer, const Term* left, const Term* right) {
  ir::Builder& builder = tracer.builder;
  if (left->form == Form::kObject && right->form == Form::kObject)
    return tracer.objects.Ask({Operation::Kind::kAreSame}, {left, right}, DType::kBool);
  if (left->form == Form::kConstant && right->form == Form::kConstant)
    return builder.Bool(left->object == right->object);
  if (right->form == Form::kObject) std::swap(left, right);
  if (left->form == Form::kObject || tracer.lessons.generalizes)
    return tracer.objects.IsSame(left, right);
  const int other = tracer.inputs.AsInput(right)->input;
  return builder.Bool(
      tracer.inputs.Ask(Source::Kind::kIsSameAs, tracer.inputs.AsInput(left), other));
}

bool IsSurelyView(const Term* term) {
  return term->is_known_by_term() && term->value->node != nullptr && IsView(term->value->node->op);
}

// CPython has one object for each of these.
bool IsSmallInt(const Term* term) {
  return TypeOf(term) == &PyLong_Type && term->is_scalar() && term->value->range.Within({-5, 256});
}

// Of two different terms, not both real. Joins keep tuples and views apart unless they are one
// object, and one that is stored while it is in use becomes real. Null if it is not known.
Value* AreSameValues(Tracer& tracer, const Term* left, const Term* right) {
  ir::Builder& builder = tracer.builder;
  if (left->is_real()) std::swap(left, right);
  if (left->form == Form::kTuple && left->items.empty() && left->type == nullptr)
    return IsTuple(right) ? builder.Equal(Length(tracer, right), builder.Int(0)) : nullptr;
  if (right->is_scalar() && (IsSmallInt(left) || IsSmallInt(right)))
    return builder.Equal(left->value, right->value);
  if (left->input >= 0 && right->input >= 0 && !right->is_real())
    return builder.Bool(tracer.inputs.Ask(Source::Kind::kIsSameAs, left, right->input));
  if (tracer.NeedsVirtualObjects()) return nullptr;
  if (left->is_array()) {
    if (IsSurelyView(left) || (right->is_array() && IsSurelyView(right)))
      return builder.Bool(false);
    return tracer.objects.Ask({Operation::Kind::kAreSame}, {left, right}, DType::kBool);
  }
  if (!left->is_known_by_term()) return nullptr;
  if (left->literal != nullptr && !right->is_real())
    return builder.Bool(left->literal == right->literal);
  if (right->is_real() && (left->literal != nullptr || left->input >= 0))
    return tracer.objects.Ask({Operation::Kind::kAreSame}, {left, right}, DType::kBool);
  return builder.Bool(false);
}

}  // namespace

Value* Truth(Tracer& tracer, const Term* term) {
  ir::Builder& builder = tracer.builder;
  term = AsBuiltIn(tracer, tracer.Settle(term), Name<"__bool__">());
  if (term->is_scalar()) return builder.Cast(term->value, DType::kBool);
  if (term->is_array()) {
    tracer.Check(builder.Equal(builder.Product(term->shape()), builder.Int(1)),
                 "the truth of an array is ambiguous");
    return builder.Cast(
        ir::GetElement(builder, term->value, ir::Values(term->rank(), builder.Int(0))),
        DType::kBool);
  }
  if (term->form == Form::kComplex)
    return builder.Or(Truth(tracer, term->items[0]), Truth(tracer, term->items[1]));
  if (term->form == Form::kConstant && !term->Is(Py_NotImplemented))
    return builder.Bool(PyObject_IsTrue(term->object) == 1);
  if (term->form == Form::kMethod || term->form == Form::kPartial || TypeOf(term) == &PyLong_Type)
    return builder.Bool(true);
  if (TypeOf(term) == nullptr || InClass(tracer, term, Name<"__bool__">())->form != Form::kEmpty) {
    if (term->form != Form::kRange) trace::UnsupportedOn("the truth of", term);
  } else if (InClass(tracer, term, Name<"__len__">())->form == Form::kEmpty) {
    return builder.Bool(true);
  }
  return builder.Less(builder.Int(0), Length(tracer, term));
}

Value* IsSame(Tracer& tracer, const Term* left, const Term* right) {
  ir::Builder& builder = tracer.builder;
  left = tracer.Latest(left);
  right = tracer.Latest(right);
  if (left == right) return builder.Bool(true);
  if (!IsOpen(left) && !right->is_real()) left = tracer.Settle(left);
  if (!IsOpen(right) && !left->is_real()) right = tracer.Settle(right);
  if (IsOpen(left) && IsOpen(right)) {
    if (IsSingleton(left) || IsSingleton(right))
      return builder.Bool(IsFixed(left) && IsFixed(right) && left->object == right->object);
    if (TypeOf(left) == &PyBool_Type && TypeOf(right) == &PyBool_Type)
      return builder.Equal(left->value, right->value);
    const bool are_built_in = TypeOf(left) != nullptr && TypeOf(right) != nullptr &&
                              !(HasUsersClass(left) && HasUsersClass(right));
    if (are_built_in && TypeOf(left) != TypeOf(right)) return builder.Bool(false);
  }
  // What is still virtual is nowhere else.
  if (left->has_identity() || right->has_identity()) return builder.Bool(false);
  if (left->is_real() && right->is_real()) return AreSameObjects(tracer, left, right);
  if (Value* answer = AreSameValues(tracer, left, right)) return answer;
  const auto is_number = [](const Term* term) {
    return term->is_scalar() || term->form == Form::kComplex;
  };
  if ((is_number(left) || is_number(right)) && !tracer.NeedsVirtualObjects()) {
    tracer.state().machine.frames[0].profile->compares_numbers_by_identity = true;
    trace::Unsupported("a function that applies `is` to numbers", "Use `==` or `math.isnan`.");
  }
  trace::Unsupported(absl::StrCat("`is` between ", Describe(left), " and ", Describe(right)));
}

Value* AreEqual(Tracer& tracer, const Term* left, const Term* right) {
  if (IsTuple(left) && IsTuple(right)) return TuplesEqual(tracer, left, right);
  if (Value* equal = ConstantsEqual(tracer, left, right)) return equal;
  if (IsNumberOrText(left) && IsNumberOrText(right))
    return TypeOf(left) != TypeOf(right) ? tracer.builder.Bool(false) : nullptr;
  if ((IsNumberOrText(left) || GoesByIdentity(tracer, left)) &&
      (IsNumberOrText(right) || GoesByIdentity(tracer, right)))
    return IsSame(tracer, left, right);
  return nullptr;
}

Value* Contains(Tracer& tracer, const Term* container, const Term* item) {
  ir::Builder& builder = tracer.builder;
  if (const std::optional<Terms> items = UnrolledItems(tracer, container)) {
    Value* found = builder.Bool(false);
    for (const Term* candidate : *items) {
      if (MayWarn(item, candidate) && tracer.Decide(std::exchange(found, builder.Bool(false))))
        return builder.Bool(true);
      found = builder.Or(found, ItemsEqual(tracer, item, candidate));
    }
    return found;
  }
  if (const Term* value = IsDict(container) ? LookUpEarly(tracer, container, item) : nullptr)
    return builder.Bool(value->form != Form::kEmpty);
  const bool is_hashed = IsDict(container) || TypeOf(container) == &PySet_Type ||
                         TypeOf(container) == &PyFrozenSet_Type ||
                         TypeOf(container) == &PyDictKeys_Type;
  Require(tracer, 'i', container, "`in` on");
  PlainCall test =
      PlainCall::Of("operator", "contains", is_hashed ? "ik" : "sk", {container, item});
  test.call.name = "in";
  return test.Test(tracer);
}

}  // namespace stillframe::capture
