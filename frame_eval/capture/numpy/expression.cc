#include "frame_eval/capture/numpy/expression.h"

#include <algorithm>

#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/broadcast.h"

namespace stillframe::capture::numpy {

namespace {

// Whether a scalar operand can stay unmasked, because it raises no error once the other operands
// have been replaced by harmless values.
bool IsHarmless(Op op, const Values& operands, size_t index) {
  const Value* operand = operands[index];
  if (operand->is_array() || std::ranges::none_of(operands, &Value::is_array)) return false;
  if (op == Op::kAdd || op == Op::kSubtract || op == Op::kMultiply || op == Op::kMultiplyAdd ||
      (op == Op::kPower && index == 1))
    return true;
  return operand->is_constant() && std::abs(operand->AsDouble()) > 1e-3 &&
         std::abs(operand->AsDouble()) < 1e3;
}

DType DTypeOfResult(Op op, DType operand) {
  if (op == Op::kComplex) return ComplexOf(operand);
  if (op == Op::kReal || op == Op::kImaginary) return PartOf(operand);
  return Info(op).op_class == ir::OpClass::kPredicate ? DType::kBool : operand;
}

}  // namespace

Value* MapUnderMask(Context& context, Value* mask, Op op, Values operands, DType dtype,
                    const Values& shape, const ir::Axes& order) {
  ir::Builder& builder = context.builder;
  const Values given = operands;
  for (size_t i = 0; mask != nullptr && ir::PossibleErrors(op, given.back()->dtype(), dtype) != 0 &&
                     i < given.size();
       ++i) {
    if (IsHarmless(op, given, i)) continue;
    Value* harmless = builder.Cast(builder.Int(op == Op::kArctanh ? 0 : 1), given[i]->dtype());
    operands[i] = ir::Map(builder, Op::kSelect, {mask, given[i], harmless}, given[i]->dtype(),
                          shape, order, context.deopt.FailureExit());
  }
  return ir::Map(builder, op, operands, dtype, shape, order, context.deopt.FailureExit());
}

Value* SelectUnderMask(Context& context, const Values& operands, const Values& shape,
                       const ir::Axes& order) {
  Value* chosen = ir::Map(context.builder, Op::kSelect, operands, operands.back()->dtype(), shape,
                          order, context.deopt.FailureExit());
  chosen->node->attributes = ir::SelectAttributes{.skips_untaken = true};
  return chosen;
}

Expression::Expression(Context& context, std::string name, const AbstractValues& operands,
                       const AbstractValue* target, const AbstractValue* mask)
    : context_(context), name_(std::move(name)), target_(target) {
  for (const AbstractValue* operand : operands) {
    values_.push_back(operands_.emplace_back(Unwrap(context, operand))->ir_value);
  }
  if (target != nullptr) {
    RequireWriteable(target);
    shape_ = target->shape();
    for (Value*& value : values_) value = BroadcastInto(context, value, shape_);
    if (mask != nullptr) mask_ = BroadcastInto(context, Unwrap(context, mask)->ir_value, shape_);
  } else {
    shape_ = BroadcastTogether(context, values_);
  }
  order_ = ir::ResultOrder(static_cast<int>(shape_.size()), values_);
}

Value* Expression::Operand(int index, DType dtype) {
  if (values_[index]->is_array()) return Cast(values_[index], dtype);
  return ConvertOperand(context_, operands_[index], dtype);
}

Value* Expression::Number(DType dtype, double number) const {
  return IsInexact(dtype) ? builder().Float(dtype, number)
                          : builder().Integer(dtype, static_cast<int64_t>(number));
}

Value* Expression::Map(Op op, const ir::Values& operands, DType dtype) {
  return MapUnderMask(context_, mask_, op, operands, dtype, shape_, order_);
}

Value* Expression::CallLoop(Value* loop, Values operands, int result, DType dtype,
                            bool is_foreign) {
  if (mask_ != nullptr) core::BailOut({Reason::kUfuncWithWhere, name_});
  operands.insert(operands.begin(), loop);
  Value* call = Map(Op::kCallLoop, operands, dtype);
  call->node->attributes = ir::UfuncLoopAttributes{name_, result, is_foreign};
  call->node->label = name_;
  return is_array() ? call : ir::GetElement(builder(), call, {});
}

Value* Expression::Apply(Op op, const ir::Values& operands) {
  const DType dtype = operands.back()->dtype();
  // An array expression reports errors only if it has elements.
  const bool may_raise = is_array() && ir::PossibleErrors(op, dtype, dtype) != 0;
  if (!may_raise && std::ranges::none_of(operands, &Value::is_array))
    return ApplyToScalars(op, operands);
  Value* result = Map(op, operands, DTypeOfResult(op, dtype));
  if (may_raise && name_ != Info(op).name) result->node->label = name_;
  return result;
}

Value* Expression::ApplyToScalars(Op op, const ir::Values& operands) {
  Value* first = operands.front();
  Value* second = operands.back();
  const DType dtype = second->dtype();
  Value* result = builder().Apply(op, operands);
  const uint32_t errors = ir::PossibleErrors(op, dtype, dtype);
  if (errors == 0) return result;
  if (IsFloat(dtype)) {
    context_.deopt.ReportResult(op, {first, second, result}, name_, errors);
    return result;
  }
  context_.deopt.ReportIf(builder().Equal(second, Number(dtype, 0)), kDivideByZero, name_, errors);
  if (op == Op::kFloorDivide && IsSigned(dtype)) {
    Value* smallest = builder().Integer(dtype, ir::Interval::Of(dtype).low);
    Value* wraps =
        builder().And(builder().Equal(first, smallest), builder().Equal(second, Number(dtype, -1)));
    context_.deopt.ReportIf(wraps, kOverflow, name_, errors);
  }
  return result;
}

Value* Expression::Cast(Value* value, DType dtype) {
  if (value->dtype() == dtype) return value;
  RequireCast(value->dtype(), dtype);
  return value->is_array() ? Map(Op::kCast, {value}, dtype) : CastScalar(context_, value, dtype);
}

const AbstractValue* Expression::Finish(Value* result) {
  if (target_ != nullptr) {
    if (!CanCastSameKind(result->dtype(), target_->dtype())) {
      core::BailOut(Reason::kUnsafeCastToTarget);
    }
    // NumPy counts an error of this cast as the ufunc's own.
    if (const DType dtype = target_->dtype(); !result->is_array()) {
      result = CastScalar(context_, result, dtype, name_);
    } else if (result->dtype() != dtype) {
      const bool may_raise = ir::PossibleErrors(Op::kCast, result->dtype(), dtype) != 0;
      result = Cast(result, dtype);
      if (may_raise) result->node->label = name_;
    }
    if (mask_ != nullptr)
      result = SelectUnderMask(context_, {mask_, result, target_->ir_value}, shape_, order_);
    // In `a[mask] += 1` the target is a temporary copy. A new array serves as well, and can fuse.
    const ir::Node* maker = target_->ir_value->node;
    if (maker != nullptr && (maker->op == Op::kCompress || maker->op == Op::kGather) &&
        context_.deopt_points.IsTemporary(target_->ir_value)) {
      return context_.values.Numpy(
          CopyAs(context_, result, result->dtype(), shape_, target_->ir_value->type.layout.order));
    }
    Write(context_, target_->ir_value, result, mask_);
    return target_;
  }
  const bool is_fresh = result->is_array() && std::ranges::count(values_, result) == 0;
  if (is_array() && !is_fresh) result = Map(Op::kCast, {result}, result->dtype());
  return context_.values.Numpy(result);
}

void RequireWriteable(const AbstractValue* array) {
  if (!array->is_array()) core::BailOutOn(Reason::kWritingTo, array);
  if (!array->writeable) core::BailOut(Reason::kArrayReadOnlyOrElementsShareMemory);
}

void Write(Context& context, Value* target, Value* source, Value* mask) {
  // `a[i:j] += x` ends by assigning the view to itself.
  if (source == target) return;
  if (target->type.rank() == 0) {
    ir::SetElement(context.builder, target, {}, source);
  } else {
    // Gradients and packages work on copies of what they write, and so need no mask.
    if (context.policy.writes_to_copies) mask = nullptr;
    ir::Assign(context.builder, target, source, context.deopt.FailureExit(), mask);
  }
  context.deopt_points.NoteWriteToArray();
}

const AbstractValue* WriteToOut(Context& context, const AbstractValue* result,
                                const AbstractValue* out) {
  if (IsAbsent(out)) return result;
  RequireWriteable(out);
  if (out->dtype() != result->dtype() || out->rank() != result->rank())
    core::BailOut(Reason::kMismatchedOutput);
  for (int axis = 0; axis < out->rank(); ++axis)
    context.deopt.Check(context.builder.Equal(out->shape()[axis], result->shape()[axis]),
                        Reason::kShapesDoNotMatch);
  Write(context, out->ir_value, result->ir_value);
  return out;
}

Value* CopyAs(Context& context, Value* source, DType dtype, const ir::Values& shape,
              const ir::Axes& order) {
  RequireCast(source->dtype(), dtype);
  return ir::Map(context.builder, Op::kCast, {source}, dtype, shape, order,
                 context.deopt.FailureExit());
}

const AbstractValue* ToArray(Context& context, const AbstractValue* numeric) {
  if (numeric->is_array()) return numeric;
  return context.values.Numpy(CopyAs(context, numeric->ir_value, numeric->dtype(), {}, {}));
}

Value* CastArray(Context& context, Value* array, DType dtype) {
  if (array->dtype() == dtype) return array;
  return CopyAs(context, array, dtype, array->type.shape,
                ir::ResultOrder(array->type.rank(), ir::Values{array}));
}

}  // namespace stillframe::capture::numpy
