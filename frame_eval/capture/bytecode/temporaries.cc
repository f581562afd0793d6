#include "frame_eval/capture/bytecode/temporaries.h"

#include <algorithm>

#include "codegen/analysis/aliases.h"
#include "frame_eval/capture/numpy/exact_loops.h"
#include "frame_eval/capture/numpy/nd.h"
#include "frame_eval/cpython/operators.h"
#include "frame_eval/cpython/origins.h"
#include "frame_eval/interpreter/temporaries.h"

namespace stillframe::capture {
namespace {

using cpython::Origin;

constexpr const char* kDependsOnTemporary = "a result depends on whether an operand is a temporary";

// Whether CPython would hold the only reference to an array that owns its data.
enum class IsTemporary : uint8_t { kNo, kYes, kUnknown };

Origin OriginOnStack(Tracer& tracer, int depth) {
  const trace::Frame& frame = tracer.frame();
  return cpython::OriginOf(frame.bytecode(), frame.position, depth);
}

bool HoldsArray(const Term* term, const ir::Value* array) {
  return (term->is_array() && ir::RootOf(term->value) == array) ||
         std::ranges::any_of(term->items,
                             [array](const Term* item) { return HoldsArray(item, array); });
}

// A real object may have kept it.
bool HasReachedHost(Tracer& tracer, const ir::Value* array) {
  bool found = false;
  ir::Walk(*tracer.builder.graph().body(), [&](const ir::Node* node) {
    if (node->op != ir::Op::kHost) return;
    for (const ir::Value* operand : node->operands) found |= ir::RootOf(operand) == array;
  });
  return found;
}

// For an array that the present instruction has popped from that depth.
IsTemporary ClassifyPopped(Tracer& tracer, const ir::Value* array, int depth) {
  const auto holds_it = [array](const Term** root) { return HoldsArray(*root, array); };
  if (ir::RootOf(array) != array || tracer.objects.models.IsViewInNumpy(array) ||
      OriginOnStack(tracer, depth) == Origin::kVariable ||
      std::ranges::any_of(tracer.state().machine.Roots(), holds_it))
    return IsTemporary::kNo;
  const ir::Node* maker = array->node;
  const bool is_new = maker != nullptr && maker->op != ir::Op::kHost && maker->regions.empty();
  return is_new && !HasReachedHost(tracer, array) ? IsTemporary::kYes : IsTemporary::kUnknown;
}

// An array that was read from an attribute, a global or a container is held there.
bool IsHeldByHeap(Tracer& tracer, const Term* term) {
  return term->input >= 0 && tracer.inputs.SourceOf(term).kind != Source::Kind::kSlot;
}

ir::Value* IsLargeAndOfShape(ir::Builder& builder, const numpy::Nd& own, const Term* other) {
  const int64_t least_size = step::kLeastReusedBytes / SizeOf(own.dtype());
  ir::Value* condition = builder.LessEqual(builder.Int(least_size), own.size());
  for (int axis = 0; axis < other->rank(); ++axis) {
    ir::Value* equal = builder.Equal(own.extent(axis), other->shape()[axis]);
    if (!builder.IsKnown(equal)) condition = builder.And(condition, equal);
  }
  return condition;
}

// It guesses that later calls are on the same side of the threshold as this one. An exported
// function with open sizes keeps one form for all of them.
bool GuessAboutSize(Tracer& tracer, const numpy::Nd& own, ir::Value* condition) {
  if (condition->is_constant() || tracer.lessons.exports.has_value()) return condition->Is(1);
  const ir::Value* size = tracer.inputs.Sample(own.size());
  const bool guess = size != nullptr && size->bits >= step::kLeastReusedBytes / SizeOf(own.dtype());
  return tracer.Speculate(guess ? condition : tracer.builder.Not(condition),
                          "an array has crossed the size from which NumPy reuses temporaries")
             ? guess
             : tracer.Decide(condition);
}

const Term* InOrderOfReusedOperand(Tracer& tracer, Operator op, const Terms& operands,
                                   const Term* result,
                                   absl::FunctionRef<IsTemporary(int side)> classify) {
  const auto has_form_of_result = [result](const Term* operand) {
    return operand->is_array() && operand->rank() == result->rank() &&
           operand->value->type.UnitAxes() == result->value->type.UnitAxes();
  };
  if (!result->is_array() || !std::ranges::all_of(operands, has_form_of_result)) return result;
  const auto may_reuse = [&](int side) {
    return step::MayReuseOperand(op, side, DescrOf(operands[side]->dtype()),
                                 DescrOf(operands[1 - side]->dtype())) &&
           operands[side]->value->type.layout.packing == ir::Packing::kContiguous &&
           !IsHeldByHeap(tracer, operands[side]);
  };
  const auto has_other_order = [&](int side) {
    return numpy::Nd(tracer, operands[side]).order() != numpy::Nd(tracer, result).order();
  };
  const bool right_matters = has_other_order(1) && may_reuse(1);
  if (!right_matters && !has_other_order(0)) return result;

  for (const int side : {0, 1}) {
    const IsTemporary is_temporary = may_reuse(side) ? classify(side) : IsTemporary::kNo;
    if (is_temporary == IsTemporary::kNo) continue;
    const bool is_unknown = is_temporary == IsTemporary::kUnknown;
    // A gradient or a package cannot ask the interpreter.
    if (is_unknown && tracer.NeedsVirtualObjects()) continue;
    if (!has_other_order(side) &&
        (!is_unknown || !right_matters || classify(1) == IsTemporary::kNo))
      return result;
    // An operand that passes the test of dtypes has the larger items, so the other is no larger.
    const numpy::Nd own(tracer, operands[side]);
    if (!GuessAboutSize(tracer, own, IsLargeAndOfShape(tracer.builder, own, operands[1 - side])))
      return result;
    if (is_unknown) {
      throw trace::Stop{ir::ExitKind::kStep, kDependsOnTemporary};
    }
    return numpy::Nd(tracer, result).Copy(own.order()).term();
  }
  return result;
}

// Whether NumPy multiplies the other way round, in place of the right operand.
bool SwapsFactors(Tracer& tracer, const Terms& factors,
                  absl::FunctionRef<IsTemporary(int side)> classify) {
  if (!tracer.NeedsExactBits() || !factors[1]->is_array() || factors[1]->rank() == 0 ||
      !IsComplex(factors[1]->dtype()))
    return false;
  const Terms numbers = {numpy::AsOneValue(tracer, factors[0]), factors[1]};
  if (!numbers[0]->is_numeric() || !numpy::DependsOnFusing(tracer, numbers) ||
      (factors[0]->form == Form::kNumpyScalar && !step::ScalarReusesTemporaries()))
    return false;
  const auto is_reusable = [&](int side) {
    const Term* own = numbers[side];
    const Term* other = numbers[1 - side];
    const bool may_reuse =
        own->rank() > 0 && (other->rank() == 0 || other->rank() == own->rank()) &&
        step::MayReuseOperand(Operator::kMultiply, side, DescrOf(own->dtype()),
                              DescrOf(other->dtype())) &&
        own->value->type.layout.packing == ir::Packing::kContiguous && !IsHeldByHeap(tracer, own);
    return may_reuse ? classify(side) : IsTemporary::kNo;
  };
  const IsTemporary left = is_reusable(0);
  const IsTemporary right = is_reusable(1);
  const bool is_unknown = left == IsTemporary::kUnknown || right == IsTemporary::kUnknown;
  if (left == IsTemporary::kYes || right == IsTemporary::kNo ||
      (is_unknown && tracer.NeedsVirtualObjects()))
    return false;
  const numpy::Nd own(tracer, factors[1]);
  ir::Value* is_large = IsLargeAndOfShape(tracer.builder, own, numbers[0]);
  if (tracer.lessons.exports.has_value() ? !tracer.Decide(is_large)
                                         : !GuessAboutSize(tracer, own, is_large))
    return false;
  if (is_unknown) throw trace::Stop{ir::ExitKind::kStep, kDependsOnTemporary};
  return true;
}

const Term* MultiplySwapped(Tracer& tracer, const Terms& factors) {
  try {
    return ApplyOperator(tracer, Operator::kMultiply, {factors[1], factors[0]});
  } catch (const trace::Stop& stop) {
    // A library call would hold another reference to the temporary.
    if (stop.kind != ir::ExitKind::kUnsupported) throw;
    throw trace::Stop{ir::ExitKind::kStep, kDependsOnTemporary};
  }
}

// What a library call is to call. Only the result of another operator is taken for a temporary.
PyRef FunctionForLibraryCall(Tracer& tracer, Operator op, const Terms& operands, bool in_place) {
  const auto is_array = [](const Term* term) { return TypeOf(term) == &PyArray_Type; };
  if (!in_place && operands.size() == 2 && std::ranges::all_of(operands, is_array) &&
      !std::ranges::all_of(operands, &Term::is_array)) {
    const std::array is_temporary = {OriginOnStack(tracer, 2) == Origin::kOperator,
                                     OriginOnStack(tracer, 1) == Origin::kOperator};
    if (is_temporary[0] || is_temporary[1]) return step::OperatorOnTemporaries(op, is_temporary);
  }
  return FindInModule("operator", ToString(cpython::MethodOf(op, in_place)).c_str());
}

}  // namespace

const Term* ApplyToPopped(Tracer& tracer, Operator op, const Terms& operands) {
  const Instruction& instruction = tracer.frame().instruction();
  // The arguments of a call such as `operator.add(*pair)` are held by a tuple.
  const bool are_from_stack =
      instruction.opcode == cpython::Opcode::kOperator ||
      (instruction.opcode == cpython::Opcode::kCall && instruction.argument == 2);
  if (operands.size() != 2 || !are_from_stack) return ApplyOperator(tracer, op, operands);
  const auto classify = [&](int side) {
    const ir::Value* array = operands[side]->value;
    return operands[1 - side]->is_array() && ir::RootOf(operands[1 - side]->value) == array
               ? IsTemporary::kNo
               : ClassifyPopped(tracer, array, 2 - side);
  };
  const Term* result = op == Operator::kMultiply && SwapsFactors(tracer, operands, classify)
                           ? MultiplySwapped(tracer, operands)
                           : ApplyOperator(tracer, op, operands);
  return InOrderOfReusedOperand(tracer, op, operands, result, classify);
}

const Term* ApplyOperatorOfInstruction(Tracer& tracer, Operator op, const Terms& operands,
                                       bool in_place) {
  const auto native = [&] {
    return in_place ? ApplyOperator(tracer, op, operands, /*in_place=*/true)
                    : ApplyToPopped(tracer, op, operands);
  };
  if (std::ranges::none_of(operands, IsNumpys)) return native();
  return NativeOrLibraryCall(
      tracer, native, FunctionForLibraryCall(tracer, op, operands, in_place).get(),
      in_place ? FunctionTable::Effect::kWrites : FunctionTable::Effect::kReads,
      {ToString(cpython::MethodOf(op, in_place)), operands});
}

const Term* AddInSum(Tracer& tracer, const Term* start, const Term* total, const Term* item) {
  const Terms operands = {total, item};
  const auto classify = [&](int side) {
    if (!step::SumReusesTemporaries()) return IsTemporary::kNo;
    if (side == 1) {
      return ClassifyPopped(tracer, item->value, 1) == IsTemporary::kYes ? IsTemporary::kYes
                                                                         : IsTemporary::kNo;
    }
    // The caller holds the start, and every later total is a temporary.
    if (!start->is_array()) return IsTemporary::kYes;
    if (total->value == start->value) return IsTemporary::kNo;
    return total->value->node != nullptr && total->value->node->IsMap() ? IsTemporary::kYes
                                                                        : IsTemporary::kUnknown;
  };
  return InOrderOfReusedOperand(tracer, Operator::kAdd, operands,
                                ApplyOperator(tracer, Operator::kAdd, operands), classify);
}

}  // namespace stillframe::capture
