// Emits the arithmetic of derivatives, on scalars and arrays alike.
//
// It spares the derivative rules from handling shapes, layouts and exits. A scalar may stand for an
// array that is filled with it, and the arithmetic gives no warnings.
#pragma once

#include "codegen/ir/arrays.h"
#include "codegen/transforms/autodiff/gradient.h"
#include "runtime/memory/tape.h"

namespace stillframe::ir {

class Writer {
 public:
  Writer(Builder& target, const GradientRequest& asked) : builder(target), request(asked) {}

  Builder& builder;
  const GradientRequest& request;

  // The exit for the next operation. Operations that share it can be fused.
  Exit* exit();
  // Starts a new snapshot, so that nothing emitted so far is fused into what follows.
  void Fence() { exit_ = nullptr; }
  // Adopts the node's exit, so that what follows may be fused with the node.
  void AdoptExitOf(const Node& node) { exit_ = node.exit; }

  // The result has the shape and the order of the first operand that is an array.
  Value* Apply(Op op, const Values& operands);
  Value* Cast(Value* value, DType dtype);
  // Either operand may be null, which stands for zero.
  Value* Add(Value* first, Value* second);
  // Copies the value into a new array with the shape and the order of `like`.
  Value* Copy(Value* value, const Type& like);
  // Copies it into contiguous memory, but gives the copy exactly this type, with its layout and its
  // broadcast axes. `value` must have length 1 along those axes.
  Value* Twin(Value* value, const Type& type);
  Value* AsArray(Value* value, const Type& like) {
    return value->is_array() ? value : Copy(value, like);
  }
  Value* Sum(Value* array, AxisSet axes, bool keeps_axes);
  // A matrix product.
  Value* Product(Value* left, Value* right);
  Value* Transposed(Value* matrices);
  Value* Slice(Value* array, int axis, Value* start, Value* length);
  void Assign(Value* target, Value* source);

  bool has_tape() const { return overflow_ != nullptr; }
  void Push(const Values& values);
  // Appends a pop from the tape. The caller adds the results.
  Node* Pop();
  Value* OnTape(runtime::TapeAction action, Value* operand = nullptr);

 private:
  Exit* exit_ = nullptr;
  Exit* overflow_ = nullptr;
};

// The order of axes that NumPy gives a copy of such an array.
Axes OrderLike(const Type& type);
// Returns a view in which each broadcast axis has length 1.
Value* WithoutBroadcast(Writer& writer, Value* array);

// Wraps a value with operators, so that derivative rules read as formulas. `x(Op::kExp)` applies an
// operation to `x`.
class Formula {
 public:
  Formula(Writer& writer, Value* value) : writer_(&writer), value_(value) {}

  Value* value() const { return value_; }
  // Makes a constant of the same dtype.
  Formula Beside(double number) const {
    return {*writer_, writer_->builder.Float(value_->dtype(), number)};
  }
  static Formula Beside(const Formula& other) { return other; }
  Formula operator()(Op op) const { return {*writer_, writer_->Apply(op, {value_})}; }
  template <typename Other>
  Formula operator()(Op op, const Other& other) const {
    return {*writer_, writer_->Apply(op, {value_, Beside(other).value_})};
  }
  // Selects between two values, with this one as the condition.
  Formula Choose(const Formula& if_true, const Formula& if_false) const {
    return {*writer_, writer_->Apply(Op::kSelect, {value_, if_true.value_, if_false.value_})};
  }
  Formula operator-() const { return (*this)(Op::kNegative); }

 private:
  Writer* writer_;
  Value* value_;
};

#define SF_FORMULA(symbol, op)                                        \
  template <typename Right>                                           \
  Formula operator symbol(const Formula& left, const Right& right) {  \
    return left(op, right);                                           \
  }                                                                   \
  inline Formula operator symbol(double left, const Formula& right) { \
    return right.Beside(left)(op, right);                             \
  }
SF_FORMULA(+, Op::kAdd)
SF_FORMULA(-, Op::kSubtract)
SF_FORMULA(*, Op::kMultiply)
SF_FORMULA(/, Op::kDivide)
#undef SF_FORMULA

}  // namespace stillframe::ir
