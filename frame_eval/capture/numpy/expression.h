// Builds one elementwise NumPy operation, which may expand into several IR primitives.
//
// `Expression` handles what all such operations share: broadcasting, `out=` and `where=`, the
// reporting of arithmetic errors, and the result's shape and memory order. The formula for a ufunc
// is thus written once, and serves both scalars and arrays. This header also has the helpers that
// write and copy whole arrays.
#pragma once

#include <string>

#include "frame_eval/capture/numpy/dtypes.h"

namespace stillframe::capture::numpy {

class Expression {
 public:
  // `name` is the operation that warnings name. `target` and `mask` are the `out=` and `where=`
  // arguments, if there are any. A mask needs a target.
  Expression(Context& context, std::string name, const AbstractValues& operands,
             const AbstractValue* target = nullptr, const AbstractValue* mask = nullptr);

  ir::Builder& builder() const { return context_.builder; }
  Context& context() const { return context_; }
  bool is_array() const { return !shape_.empty(); }
  // Whether this is the arithmetic of NumPy's scalar types, whose rules differ from the ufuncs'.
  bool is_scalar_math() const { return is_scalar_math_; }
  void UseScalarMath() { is_scalar_math_ = true; }
  const ir::Axes& order() const { return order_; }

  // Returns an operand, broadcast and cast to `dtype`.
  ir::Value* Operand(int index, DType dtype);
  ir::Value* Number(DType dtype, double number) const;
  ir::Value* Apply(ir::Op op, const ir::Values& operands);
  ir::Value* Cast(ir::Value* value, DType dtype);

  // Calls a `runtime::InnerLoop`. `result` is the index of the wanted output among all the loop's
  // arrays, inputs included. `is_foreign` says that the ufunc is not one of NumPy's.
  ir::Value* CallLoop(ir::Value* loop, ir::Values operands, int result, DType dtype,
                      bool is_foreign);

  // Returns the operation's value: a new array, a NumPy scalar, or the target after writing to it.
  const AbstractValue* Finish(ir::Value* result);

 private:
  ir::Value* ApplyToScalars(ir::Op op, const ir::Values& operands);
  ir::Value* Map(ir::Op op, const ir::Values& operands, DType dtype);

  Context& context_;
  std::string name_;
  bool is_scalar_math_ = false;
  AbstractValues operands_;
  ir::Values values_;  // The operands, broadcast.
  const AbstractValue* target_;
  ir::Value* mask_ = nullptr;
  ir::Values shape_;
  ir::Axes order_;
};

// Emits an `ir::Map` that raises no arithmetic error where the mask is false, by substituting
// harmless operands there. The mask may be null.
ir::Value* MapUnderMask(Context& context, ir::Value* mask, ir::Op op, ir::Values operands,
                        DType dtype, const ir::Values& shape, const ir::Axes& order);

// Emits a select whose operands are a mask, a result of `MapUnderMask` and an alternative. The
// kernel may skip computing that result where the mask is false.
ir::Value* SelectUnderMask(Context& context, const ir::Values& operands, const ir::Values& shape,
                           const ir::Axes& order);

// Bails out unless the value is a writeable array.
void RequireWriteable(const AbstractValue* array);
// Assigns to an existing array. The source must have the target's dtype, and be a scalar or have
// its shape. Nothing need be written where the mask is false, but the mask may be ignored, so the
// source must hold the target's own elements there.
void Write(Context& context, ir::Value* target, ir::Value* source, ir::Value* mask = nullptr);

// Copies a result into the `out=` argument, which must have the same dtype and shape, and returns
// that argument. If it is absent, this returns the result.
const AbstractValue* WriteToOut(Context& context, const AbstractValue* result,
                                const AbstractValue* out);

// Returns a new array that holds the source, which must be a scalar or have the given shape.
ir::Value* CopyAs(Context& context, ir::Value* source, DType dtype, const ir::Values& shape,
                  const ir::Axes& order);
// Converts a scalar to a new 0-d array. An array is returned unchanged.
const AbstractValue* ToArray(Context& context, const AbstractValue* numeric);
// Returns a copy in that dtype, or the array itself if it has the dtype already.
ir::Value* CastArray(Context& context, ir::Value* array, DType dtype);

}  // namespace stillframe::capture::numpy
