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

// Whether CPython would hold the only reference to an array that owns its data.
enum class IsTemporary : uint8_t { kNo, kYes, kUnknown };

Origin OriginOnStack(Context& context, int depth) {
  const core::Frame& frame = context.path.frame();
  return cpython::OriginOf(frame.bytecode(), frame.position, depth);
}

bool HoldsArray(const AbstractValue* value, const ir::Value* array) {
  return (value->is_array() && ir::RootOf(value->ir_value) == array) ||
         std::ranges::any_of(
             value->items, [array](const AbstractValue* item) { return HoldsArray(item, array); });
}

// Whether any operation on real objects has been given the array, and so may have kept it.
bool HasReachedHost(Context& context, const ir::Value* array) {
  bool found = false;
  ir::Walk(*context.builder.graph().body(), [&](const ir::Node* node) {
    if (node->op != ir::Op::kHost) return;
    for (const ir::Value* operand : node->operands) found |= ir::RootOf(operand) == array;
  });
  return found;
}

// Classifies an array that the present instruction has popped from `depth` on the stack.
IsTemporary ClassifyPopped(Context& context, const ir::Value* array, int depth) {
  const auto holds_it = [array](const AbstractValue** root) { return HoldsArray(*root, array); };
  if (ir::RootOf(array) != array || context.objects.predictor.IsViewInNumpy(array) ||
      OriginOnStack(context, depth) == Origin::kVariable ||
      std::ranges::any_of(context.path.state().frame_state.Roots(), holds_it))
    return IsTemporary::kNo;
  const ir::Node* maker = array->node;
  const bool is_new = maker != nullptr && maker->op != ir::Op::kHost && maker->regions.empty();
  return is_new && !HasReachedHost(context, array) ? IsTemporary::kYes : IsTemporary::kUnknown;
}

// An array that was read from an attribute, a global or a container is still referenced from there.
bool IsHeldByHeap(Context& context, const AbstractValue* value) {
  return value->input >= 0 && context.inputs.SourceOf(value).kind != Source::Kind::kSlot;
}

ir::Value* IsLargeAndOfShape(ir::Builder& builder, const numpy::Nd& own,
                             const AbstractValue* other) {
  const int64_t least_size = interpreter::kLeastReusedBytes / SizeOf(own.dtype());
  ir::Value* condition = builder.LessEqual(builder.Int(least_size), own.size());
  for (int axis = 0; axis < other->rank(); ++axis) {
    ir::Value* equal = builder.Equal(own.extent(axis), other->shape()[axis]);
    if (!builder.IsKnown(equal)) condition = builder.And(condition, equal);
  }
  return condition;
}

// Decides the condition for reuse, by speculating that later calls are on the same side of the
// threshold as this one. An exported function with open sizes assumes no reuse at any size.
bool GuessAboutSize(Context& context, const numpy::Nd& own, ir::Value* condition) {
  if (condition->is_constant() || context.policy.is_final) return condition->Is(1);
  const ir::Value* size = context.inputs.Sample(own.size());
  const bool guess =
      size != nullptr && size->bits >= interpreter::kLeastReusedBytes / SizeOf(own.dtype());
  return context.deopt.Speculate(guess ? condition : context.builder.Not(condition),
                                 Reason::kCrossedTemporaryThreshold)
             ? guess
             : context.path.Decide(condition);
}

// Returns `result`, or a copy of it in the memory order of the operand that NumPy would reuse.
const AbstractValue* InOrderOfReusedOperand(Context& context, Operator op,
                                            const AbstractValues& operands,
                                            const AbstractValue* result,
                                            absl::FunctionRef<IsTemporary(int side)> classify) {
  const auto has_form_of_result = [result](const AbstractValue* operand) {
    return operand->is_array() && operand->rank() == result->rank() &&
           operand->ir_value->type.UnitAxes() == result->ir_value->type.UnitAxes();
  };
  if (!result->is_array() || !std::ranges::all_of(operands, has_form_of_result)) return result;
  const auto may_reuse = [&](int side) {
    return interpreter::MayReuseOperand(op, side, DescrOf(operands[side]->dtype()),
                                        DescrOf(operands[1 - side]->dtype())) &&
           operands[side]->ir_value->type.layout.packing == ir::Packing::kContiguous &&
           !IsHeldByHeap(context, operands[side]);
  };
  const auto has_other_order = [&](int side) {
    return numpy::Nd(context, operands[side]).order() != numpy::Nd(context, result).order();
  };
  const bool right_matters = has_other_order(1) && may_reuse(1);
  if (!right_matters && !has_other_order(0)) return result;

  for (const int side : {0, 1}) {
    const IsTemporary is_temporary = may_reuse(side) ? classify(side) : IsTemporary::kNo;
    if (is_temporary == IsTemporary::kNo) continue;
    const bool is_unknown = is_temporary == IsTemporary::kUnknown;
    // A gradient or a package cannot leave the question to the interpreter, so it assumes no reuse.
    if (is_unknown && context.policy.needs_virtual_objects) continue;
    if (!has_other_order(side) &&
        (!is_unknown || !right_matters || classify(1) == IsTemporary::kNo))
      return result;
    // A reusable operand has items at least as wide as the other's. So if it is too small for
    // reuse, the other is too.
    const numpy::Nd own(context, operands[side]);
    if (!GuessAboutSize(context, own, IsLargeAndOfShape(context.builder, own, operands[1 - side])))
      return result;
    if (is_unknown) {
      core::BailOut(Reason::kDependsOnTemporary);
    }
    return numpy::Nd(context, result).Copy(own.order()).abstract_value();
  }
  return result;
}

// Whether NumPy would reuse the right factor of a complex product, and so swap the factors.
bool SwapsFactors(Context& context, const AbstractValues& factors,
                  absl::FunctionRef<IsTemporary(int side)> classify) {
  if (!context.policy.needs_exact_bits || !factors[1]->is_array() || factors[1]->rank() == 0 ||
      !IsComplex(factors[1]->dtype()))
    return false;
  const AbstractValues numbers = {numpy::PackComplex(context, factors[0]), factors[1]};
  if (!numbers[0]->is_numeric() || !numpy::ComplexLoopsUseFma(context) ||
      (factors[0]->form == Form::kNumpyScalar && !interpreter::ScalarReusesTemporaries()))
    return false;
  const auto is_reusable = [&](int side) {
    const AbstractValue* own = numbers[side];
    const AbstractValue* other = numbers[1 - side];
    const bool may_reuse =
        own->rank() > 0 && (other->rank() == 0 || other->rank() == own->rank()) &&
        interpreter::MayReuseOperand(Operator::kMultiply, side, DescrOf(own->dtype()),
                                     DescrOf(other->dtype())) &&
        own->ir_value->type.layout.packing == ir::Packing::kContiguous &&
        !IsHeldByHeap(context, own);
    return may_reuse ? classify(side) : IsTemporary::kNo;
  };
  const IsTemporary left = is_reusable(0);
  const IsTemporary right = is_reusable(1);
  const bool is_unknown = left == IsTemporary::kUnknown || right == IsTemporary::kUnknown;
  // With a real factor, the order decides only whether an infinity beside a NaN gives a warning.
  const bool changes_bits = numpy::DependsOnFma(context, numbers);
  if (left == IsTemporary::kYes || right == IsTemporary::kNo ||
      (changes_bits ? is_unknown && context.policy.needs_virtual_objects
                    : is_unknown || context.policy.needs_virtual_objects))
    return false;
  const numpy::Nd own(context, factors[1]);
  ir::Value* is_large = IsLargeAndOfShape(context.builder, own, numbers[0]);
  if (context.policy.is_final ? !context.path.Decide(is_large)
                              : !GuessAboutSize(context, own, is_large))
    return false;
  if (is_unknown) core::BailOut(Reason::kDependsOnTemporary);
  return true;
}

const AbstractValue* MultiplySwapped(Context& context, const AbstractValues& factors) {
  try {
    return ApplyOperator(context, Operator::kMultiply, {factors[1], factors[0]});
  } catch (const core::Bailout& bailout) {
    // A library call would hold another reference to the temporary, and NumPy would not swap. So
    // this has to be a graph break.
    if (bailout.kind != ir::ExitKind::kUnsupported) throw;
    core::BailOut(Reason::kDependsOnTemporary);
  }
}

// The function that a library call uses for the operator. Here, only the result of another operator
// counts as a temporary.
PyRef FunctionForLibraryCall(Context& context, Operator op, const AbstractValues& operands,
                             bool in_place) {
  const auto is_array = [](const AbstractValue* value) { return TypeOf(value) == &PyArray_Type; };
  if (!in_place && operands.size() == 2 && std::ranges::all_of(operands, is_array) &&
      !std::ranges::all_of(operands, &AbstractValue::is_array)) {
    const std::array is_temporary = {OriginOnStack(context, 2) == Origin::kOperator,
                                     OriginOnStack(context, 1) == Origin::kOperator};
    if (is_temporary[0] || is_temporary[1])
      return interpreter::OperatorOnTemporaries(op, is_temporary);
  }
  return FindInModule("operator", ToString(cpython::MethodOf(op, in_place)).c_str());
}

}  // namespace

const AbstractValue* ApplyToPopped(Context& context, Operator op, const AbstractValues& operands) {
  const Instruction& instruction = context.path.frame().instruction();
  // The arguments of a call such as `operator.add(*pair)` are held by a tuple.
  const bool are_from_stack =
      instruction.opcode == cpython::Opcode::kOperator ||
      (instruction.opcode == cpython::Opcode::kCall && instruction.argument == 2);
  if (operands.size() != 2 || !are_from_stack) return ApplyOperator(context, op, operands);
  const auto classify = [&](int side) {
    const ir::Value* array = operands[side]->ir_value;
    return operands[1 - side]->is_array() && ir::RootOf(operands[1 - side]->ir_value) == array
               ? IsTemporary::kNo
               : ClassifyPopped(context, array, 2 - side);
  };
  const AbstractValue* result =
      op == Operator::kMultiply && SwapsFactors(context, operands, classify)
          ? MultiplySwapped(context, operands)
          : ApplyOperator(context, op, operands);
  return InOrderOfReusedOperand(context, op, operands, result, classify);
}

const AbstractValue* ApplyOperatorOfInstruction(Context& context, Operator op,
                                                const AbstractValues& operands, bool in_place) {
  const auto native = [&] {
    return in_place ? ApplyOperator(context, op, operands, /*in_place=*/true)
                    : ApplyToPopped(context, op, operands);
  };
  if (std::ranges::none_of(operands, IsNumpyObject)) return native();
  return NativeOrLibraryCall(
      context, native, FunctionForLibraryCall(context, op, operands, in_place).get(),
      in_place ? FunctionTable::Effect::kWrites : FunctionTable::Effect::kReads,
      {ToString(cpython::MethodOf(op, in_place)), operands});
}

const AbstractValue* AddInSum(Context& context, const AbstractValue* start,
                              const AbstractValue* total, const AbstractValue* item) {
  const AbstractValues operands = {total, item};
  const auto classify = [&](int side) {
    if (!interpreter::SumReusesTemporaries()) return IsTemporary::kNo;
    if (side == 1) {
      return ClassifyPopped(context, item->ir_value, 1) == IsTemporary::kYes ? IsTemporary::kYes
                                                                             : IsTemporary::kNo;
    }
    // The caller holds a reference to `start`, but every later total is a temporary.
    if (!start->is_array()) return IsTemporary::kYes;
    if (total->ir_value == start->ir_value) return IsTemporary::kNo;
    return total->ir_value->node != nullptr && total->ir_value->node->IsMap()
               ? IsTemporary::kYes
               : IsTemporary::kUnknown;
  };
  return InOrderOfReusedOperand(context, Operator::kAdd, operands,
                                ApplyOperator(context, Operator::kAdd, operands), classify);
}

}  // namespace stillframe::capture
