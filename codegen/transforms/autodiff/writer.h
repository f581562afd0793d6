// Appends the arithmetic of derivatives. A scalar may stand for an array that is full of it.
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

  Exit* exit();
  // What has been written so far is computed before anything that follows.
  void Fence() { exit_ = nullptr; }
  // What follows may be fused with the node.
  void StandBy(const Node& node) { exit_ = node.exit; }

  // The result has the shape and the order of the first operand that is an array.
  Value* Apply(Op op, const Values& operands);
  Value* Cast(Value* value, DType dtype);
  // Either may be null, for zero.
  Value* Add(Value* first, Value* second);
  // A new array, like one of that type.
  Value* Copy(Value* value, const Type& like);
  // Likewise, with the very type, though its memory is packed. `value` has no repeats.
  Value* Twin(Value* value, const Type& type);
  Value* AsArray(Value* value, const Type& like) {
    return value->is_array() ? value : Copy(value, like);
  }
  Value* Sum(Value* array, AxisSet axes, bool keeps_axes);
  Value* Product(Value* left, Value* right);
  Value* Transposed(Value* matrices);
  Value* Slice(Value* array, int axis, Value* start, Value* length);
  void Assign(Value* target, Value* source);

  bool has_tape() const { return overflow_ != nullptr; }
  void Push(const Values& values);
  // The caller adds the results.
  Node* Pop();
  Value* OnTape(runtime::TapeAction action, Value* operand = nullptr);

 private:
  Exit* exit_ = nullptr;
  Exit* overflow_ = nullptr;
};

Axes OrderLike(const Type& type);
// The view with one place along each of the `RepeatedAxes`.
Value* WithoutRepeats(Writer& writer, Value* array);

// So that rules read as formulas.
class Formula {
 public:
  Formula(Writer& writer, Value* value) : writer_(&writer), value_(value) {}

  Value* value() const { return value_; }
  Formula Beside(double number) const {
    return {*writer_, writer_->builder.Float(value_->dtype(), number)};
  }
  static Formula Beside(const Formula& other) { return other; }
  Formula operator()(Op op) const { return {*writer_, writer_->Apply(op, {value_})}; }
  template <typename Other>
  Formula operator()(Op op, const Other& other) const {
    return {*writer_, writer_->Apply(op, {value_, Beside(other).value_})};
  }
  // Of a condition.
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
