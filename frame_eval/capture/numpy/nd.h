// A number or an array, with what composite functions need in order to read like NumPy.
#pragma once

#include <optional>

#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/dtypes.h"

namespace stillframe::capture::numpy {

class Nd {
 public:
  // Takes tuples and lists as `np.asarray` does. Python's numbers stay weak.
  Nd(Context& context, const AbstractValue* value);
  Nd(Context& context, Value* value)
      : context_(&context), abstract_value_(context.values.Numpy(value)) {}
  // As `np.asarray`, but for a scalar, which becomes NumPy's.
  static Nd Strong(Context& context, const AbstractValue* operand);
  // These are in C order unless another is given.
  static Nd Empty(Context& context, DType dtype, const Values& shape, const ir::Axes& order = {});
  static Nd Zeros(Context& context, DType dtype, const Values& shape, const ir::Axes& order = {});
  // `np.arange(length)`, with `trailing` axes of length 1 after it.
  static Nd Count(Context& context, Value* length, int trailing = 0);

  Context& context() const { return *context_; }
  ir::Builder& builder() const { return context_->builder; }
  const AbstractValue* abstract_value() const { return abstract_value_; }
  Value* value() const { return abstract_value_->ir_value; }
  DType dtype() const { return abstract_value_->dtype(); }
  int rank() const { return abstract_value_->rank(); }
  const Values& shape() const { return abstract_value_->shape(); }
  Value* extent(int axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }
  Value* size() const;
  // The order of `np.empty_like`.
  ir::Axes order() const;

  // A weak number beside this one. A value is a Python scalar's.
  Nd Beside(double number) const { return {*context_, context_->values.Float(number)}; }
  Nd Beside(int number) const { return {*context_, context_->values.Int(number)}; }
  Nd Beside(Value* scalar) const { return {*context_, context_->values.Python(scalar)}; }
  static Nd Beside(const Nd& other) { return other; }

  // Views. Nothing is checked.
  Nd View(const ir::ViewMap& map) const;
  Nd Slice(int axis, Value* start, Value* length, int step = 1) const;
  Nd Trim(int axis, int before, int after) const;  // It may come out empty.
  Nd Flip(int axis) const;
  Nd At(int axis, Value* index) const;  // Of a vector, it is the element.
  Nd At(int axis, int index) const;     // From the end, if it is negative.
  Nd Expand(int axis, int count = 1) const;
  Nd AtLeast(int wanted_rank) const {
    return rank() < wanted_rank ? Expand(0, wanted_rank - rank()) : *this;
  }
  Nd Transpose(const ir::Axes& permutation) const;
  Nd Move(int from, int to) const;
  Nd Restride(DType new_dtype, Value* offset, const Values& new_shape, const Values& strides,
              const ir::Layout& layout) const;
  Nd Locked() const;  // Read-only.
  // For a new array where NumPy returns a view of one, which it does not reuse as a temporary.
  Nd MarkedAsView() const;
  Value* stride(int axis) const { return ir::StrideOf(builder(), value(), axis); }
  // This one checks that it can.
  Nd Broadcast(const Values& wanted) const;

  // Each is the array itself or a view, if that will do, and otherwise a copy.
  Nd AsArray() const;
  Nd As(DType wanted) const;
  Nd InOrder(const ir::Axes& wanted) const;
  Nd InCOrder() const { return InOrder(ir::COrder(rank())); }
  Nd Reshape(const Values& new_shape) const;
  Nd Flat() const;
  Nd Real() const;
  Nd SquaredModulus(bool by_square = false) const;  // That names the ufunc in warnings.
  Nd Copy(const ir::Axes& wanted) const;

  // These write to an array that the present instruction has made, and has not read yet.
  void Fill(const Nd& source) const;
  void Put(int axis, Value* index, const Nd& source) const;
  void Set(const Values& position, Value* scalar) const {
    ir::SetElement(builder(), value(), position, scalar);
  }
  Value* Get(const Values& position) const {
    return abstract_value_->is_array() ? ir::GetElement(builder(), value(), position) : value();
  }

 private:
  Context* context_;
  const AbstractValue* abstract_value_;
};

using Nds = std::vector<Nd>;

// The ufunc of that name.
Nd Apply(const std::string& ufunc, const Nds& operands);
Nd Where(const Nd& condition, const Nd& if_true, const Nd& if_false);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SF_OPERATOR(symbol, ufunc)                         \
  template <typename Right>                                \
  Nd operator symbol(const Nd& left, const Right& right) { \
    return Apply(ufunc, {left, left.Beside(right)});       \
  }
// NOLINTEND(bugprone-macro-parentheses)
SF_OPERATOR(+, "add")
SF_OPERATOR(-, "subtract")
SF_OPERATOR(*, "multiply")
SF_OPERATOR(/, "divide")
SF_OPERATOR(&, "bitwise_and")
SF_OPERATOR(|, "bitwise_or")
SF_OPERATOR(<, "less")
SF_OPERATOR(<=, "less_equal")
SF_OPERATOR(>, "greater")
SF_OPERATOR(>=, "greater_equal")
#undef SF_OPERATOR

template <typename Right>
Nd Equal(const Nd& left, const Right& right) {
  return Apply("equal", {left, left.Beside(right)});
}
inline Nd Not(const Nd& operand) { return Apply("logical_not", {operand}); }
inline Nd IsNan(const Nd& operand) { return Apply("isnan", {operand}); }
inline Nd Abs(const Nd& operand) { return Apply("absolute", {operand}); }

// reductions.cc. In the source's own dtype.
Nd Reduce(Op combine, const Nd& source, ir::AxisSet axes, bool keeps_axes = false);
inline Nd Sum(const Nd& source, ir::AxisSet axes, bool keeps_axes = false) {
  return Reduce(Op::kAdd, source, axes, keeps_axes);
}
Nd Mean(const Nd& source, ir::AxisSet axes, bool keeps_axes = false,
        std::optional<DType> dtype = {});
// `total / count`, as NumPy works it out for a mean.
Nd MeanOf(const Nd& total, const Nd& count);
// Of all the elements of a boolean array.
Value* Any(const Nd& truths);
inline Value* All(const Nd& truths) { return truths.builder().Not(Any(Not(truths))); }

}  // namespace stillframe::capture::numpy
