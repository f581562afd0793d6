// One elementwise NumPy operation, which may expand into several primitives. It works on scalars
// and arrays alike, and gives its result the shape and the memory order that NumPy would.
#pragma once

#include <string>

#include "frame_eval/capture/numpy/dtypes.h"

namespace stillframe::capture::numpy {

class Expression {
 public:
  // `name` is for warnings. With a `target`, the result is written there, as by `out=`.
  // With a `mask` too, only where that is true.
  Expression(Context& context, std::string name, const AbstractValues& operands,
             const AbstractValue* target = nullptr, const AbstractValue* mask = nullptr);

  ir::Builder& builder() const { return context_.builder; }
  Context& context() const { return context_; }
  bool is_array() const { return !shape_.empty(); }
  // Whether it stands for the arithmetic of NumPy's scalars, and not for a ufunc.
  bool is_scalar_math() const { return name_.starts_with("scalar "); }
  const ir::Axes& order() const { return order_; }
  void Rename(std::string name) { name_ = std::move(name); }

  ir::Value* Operand(int index, DType dtype);
  ir::Value* Number(DType dtype, double number) const;
  ir::Value* Apply(ir::Op op, const ir::Values& operands);
  ir::Value* Cast(ir::Value* value, DType dtype);

  // The result with that number among the arrays of a `runtime::InnerLoop`.
  ir::Value* CallLoop(ir::Value* loop, ir::Values operands, int result, DType dtype,
                      bool is_foreign);

  // A fresh array, a NumPy scalar, or the target.
  const AbstractValue* Finish(ir::Value* result);

 private:
  ir::Value* ApplyToScalars(ir::Op op, const ir::Values& operands);
  ir::Value* Map(ir::Op op, const ir::Values& operands, DType dtype);

  Context& context_;
  std::string name_;
  AbstractValues operands_;
  ir::Values values_;  // The operands, broadcast.
  const AbstractValue* target_;
  ir::Value* mask_ = nullptr;
  ir::Values shape_;
  ir::Axes order_;
};

// An `ir::Map` whose elements raise nothing where the mask is false.
ir::Value* MapUnderMask(Context& context, ir::Value* mask, ir::Op op, ir::Values operands,
                        DType dtype, const ir::Values& shape, const ir::Axes& order);

// Chooses what `MapUnderMask` has made, which then need not be computed where the mask is false.
ir::Value* SelectUnderMask(Context& context, const ir::Values& operands, const ir::Values& shape,
                           const ir::Axes& order);

// Ends the path unless the term is an array that may be written.
void RequireWriteable(const AbstractValue* array);
// The source is a scalar or has the target's shape, and has its dtype. Where a mask is false, the
// source must have the target's own elements, and nothing is written.
void Write(Context& context, ir::Value* target, ir::Value* source, ir::Value* mask = nullptr);

// Copies a result into an `out=` argument of the same dtype and shape, if there is one.
const AbstractValue* Deliver(Context& context, const AbstractValue* result,
                             const AbstractValue* out);

// A fresh array; the source is a scalar or has the shape.
ir::Value* CopyAs(Context& context, ir::Value* source, DType dtype, const ir::Values& shape,
                  const ir::Axes& order);
// A scalar becomes a fresh 0-d array.
const AbstractValue* ToArray(Context& context, const AbstractValue* numeric);
// The array itself if it has the dtype.
ir::Value* CastArray(Context& context, ir::Value* array, DType dtype);

}  // namespace stillframe::capture::numpy
