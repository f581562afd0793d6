// Defines `Nd`, a handle on a scalar or an array during capture, with NumPy-like operations.
//
// Each operation emits IR and follows NumPy's rules for promotion and broadcasting. A composite
// function such as `np.var` can therefore be written much as it is in NumPy's own source.
//
// "Weak" is NumPy's word for a Python number that adopts the dtype of the other operand. A memory
// order lists the axes from the outermost to the innermost.
#pragma once

#include <optional>

#include "codegen/ir/arrays.h"
#include "frame_eval/capture/numpy/dtypes.h"

namespace stillframe::capture::numpy {

class Nd {
 public:
  // Converts tuples and lists as `np.asarray` does. Python numbers stay weak.
  Nd(Context& context, const AbstractValue* value);
  Nd(Context& context, Value* value)
      : context_(&context), abstract_value_(context.values.Numpy(value)) {}
  // Like the constructor, but a Python number becomes a NumPy scalar, and so is no longer weak.
  static Nd Strong(Context& context, const AbstractValue* operand);
  // These make a new array, which is in C order unless another is given.
  static Nd Empty(Context& context, DType dtype, const Values& shape, const ir::Axes& order = {});
  static Nd Zeros(Context& context, DType dtype, const Values& shape, const ir::Axes& order = {});
  // Returns `np.arange(length)`, with `trailing` axes of length 1 appended.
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
  // The memory order that `np.empty_like` would give its result.
  ir::Axes order() const;

  // These wrap a number as a weak Python scalar, to be used as an operand along with this one.
  Nd AsOperand(double number) const { return {*context_, context_->values.Float(number)}; }
  Nd AsOperand(int number) const { return {*context_, context_->values.Int(number)}; }
  Nd AsOperand(Value* scalar) const { return {*context_, context_->values.Python(scalar)}; }
  static Nd AsOperand(const Nd& other) { return other; }

  // These return views. The caller must make sure that they are in bounds.
  Nd View(const ir::ViewMap& map) const;
  Nd Slice(int axis, Value* start, Value* length, int step = 1) const;
  // Drops elements from both ends of an axis, which may leave it empty.
  Nd Trim(int axis, int before, int after) const;
  Nd Flip(int axis) const;
  // Indexes one axis. For a vector, the result is the element rather than a view.
  Nd At(int axis, Value* index) const;
  Nd At(int axis, int index) const;  // A negative index counts from the end.
  // Inserts `count` axes of length 1 before `axis`.
  Nd Expand(int axis, int count = 1) const;
  // Prepends axes of length 1 until there are `wanted_rank` axes.
  Nd AtLeast(int wanted_rank) const {
    return rank() < wanted_rank ? Expand(0, wanted_rank - rank()) : *this;
  }
  Nd Transpose(const ir::Axes& permutation) const;
  Nd Move(int from, int to) const;
  // Makes a view with arbitrary strides. The offset and the strides are in bytes.
  Nd Restride(DType new_dtype, Value* offset, const Values& new_shape, const Values& strides,
              const ir::Layout& layout) const;
  // Returns a read-only view.
  Nd ReadOnly() const;
  // Marks a new array for which NumPy would return a view. NumPy never reuses a view as a
  // temporary.
  Nd MarkedAsView() const;
  Value* stride(int axis) const { return ir::StrideOf(builder(), value(), axis); }
  // Unlike the other views, this checks that the shapes are compatible.
  Nd Broadcast(const Values& wanted) const;

  // These return the array itself or a view where they can, and otherwise a copy.
  Nd AsArray() const;
  Nd As(DType wanted) const;
  Nd InOrder(const ir::Axes& wanted) const;
  Nd InCOrder() const { return InOrder(ir::COrder(rank())); }
  Nd Reshape(const Values& new_shape) const;
  Nd Flat() const;
  Nd Real() const;
  // These always compute a new result. `by_square` uses the ufunc `square` rather than `multiply`,
  // which changes the name in warnings.
  Nd SquaredModulus(bool by_square = false) const;
  Nd Copy(const ir::Axes& wanted) const;

  // These writes do not end the deoptimisation point. They are for initialising an array that the
  // current instruction has made and has not read yet.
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

// Calls NumPy's ufunc of that name.
Nd Apply(const std::string& ufunc, const Nds& operands);
Nd Where(const Nd& condition, const Nd& if_true, const Nd& if_false);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SF_OPERATOR(symbol, ufunc)                         \
  template <typename Right>                                \
  Nd operator symbol(const Nd& left, const Right& right) { \
    return Apply(ufunc, {left, left.AsOperand(right)});    \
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
  return Apply("equal", {left, left.AsOperand(right)});
}
inline Nd Not(const Nd& operand) { return Apply("logical_not", {operand}); }
inline Nd IsNan(const Nd& operand) { return Apply("isnan", {operand}); }
inline Nd Abs(const Nd& operand) { return Apply("absolute", {operand}); }

// The rest are defined in functions/reductions.cc. `Reduce` accumulates in the source's dtype.
Nd Reduce(Op combine, const Nd& source, ir::AxisSet axes, bool keeps_axes = false);
inline Nd Sum(const Nd& source, ir::AxisSet axes, bool keeps_axes = false) {
  return Reduce(Op::kAdd, source, axes, keeps_axes);
}
Nd Mean(const Nd& source, ir::AxisSet axes, bool keeps_axes = false,
        std::optional<DType> dtype = {});
// Returns `total / count`, computed as NumPy does for a mean.
Nd MeanOf(const Nd& total, const Nd& count);
// These reduce a whole boolean array to one scalar.
Value* Any(const Nd& truths);
inline Value* All(const Nd& truths) { return truths.builder().Not(Any(Not(truths))); }

}  // namespace stillframe::capture::numpy
