// Builds the array operations of a graph, and works out the layouts of their results.
//
// Capture, the passes and differentiation all make array nodes through these functions, so NumPy's
// rules for layouts are applied in one place. They emit no checks: the caller must have checked
// shapes and indices already. An operation takes its `exit` if memory runs out, or on an arithmetic
// error that the host has to handle itself.
#pragma once

#include <optional>

#include "codegen/ir/builder.h"

namespace stillframe::ir {

// Maps the indices of a view to those of its source. Along each of the source's axes, the index is
// the offset plus `step` times the index along the view's axis that has that `source_axis`.
struct ViewMap {
  // The `source_axis` of a new or a broadcast axis.
  static constexpr int kNewAxis = -1;
  struct Axis {
    int source_axis;
    Value* step;
    Value* extent;
  };

  Values offsets;  // One for each axis of the source.
  absl::InlinedVector<Axis, 4> axes;

  static ViewMap Identity(Builder& builder, const Value* source);
  static ViewMap Of(const Node& view);
};

Value* View(Builder& builder, Value* source, const ViewMap& map);
Value* Transpose(Builder& builder, Value* source, const Axes& permutation);
// Adds leading axes and stretches axes of length 1. The others must have the wanted length already.
Value* BroadcastTo(Builder& builder, Value* source, const Values& shape);
Value* Reshape(Builder& builder, Value* contiguous, const Values& shape);

// Makes a view with any dtype, and with its offset and strides in bytes. Nothing checks that the
// view stays within the source.
Value* Restride(Builder& builder, Value* source, DType dtype, Value* offset, const Values& shape,
                const Values& strides, const Layout& layout);
Value* StrideOf(Builder& builder, Value* array, int axis);

Value* NewArray(Builder& builder, DType dtype, const Values& shape, const Axes& order, bool zeroed,
                Exit* exit);

// Applies an elementwise operation to arrays, which is called a map. Each operand is a scalar or
// has the result's shape.
Value* Map(Builder& builder, Op op, const Values& operands, DType dtype, const Values& shape,
           const Axes& order, Exit* exit);
// The order of axes that NumPy gives the result of a ufunc on these operands.
Axes ResultOrder(int rank, const Values& operands);

// `Gather` indexes an array by arrays. For each of the source's axes, `axes` gives the result's
// axis that runs along it, or `kIndexed` if the next of `indices` gives the position there. Each
// index is int64, is in bounds, and is a scalar or has the result's shape.
inline constexpr int kIndexed = -1;
Value* Gather(Builder& builder, Value* source, const Axes& axes, const Values& indices,
              const Values& shape, const Axes& order, Exit* exit);
// Selects the elements where the mask is true, of which there must be `count`. With no source, the
// result has a row of coordinates for each of them.
Value* Compress(Builder& builder, Value* mask, Value* source, Value* count, Exit* exit);
// Calls a generalised ufunc with one output. `loop` is the address of its `runtime::InnerLoop`. The
// operands have the same `batch_rank` leading axes as the result. The call takes its exit if it
// raises any of `errors`.
Value* CallCoreLoop(Builder& builder, CoreFunction function, Value* loop, const Values& operands,
                    const Values& core_extents, int batch_rank, Type result, uint32_t errors,
                    Exit* exit);

// Returns a scalar if no axis remains.
Value* Reduce(Builder& builder, Op combine, Value* source, AxisSet axes, bool keep_axes,
              Exit* exit);

// A vector is passed as a matrix with an axis of length 1. `dropped` says which of the last two
// axes were added for that reason, and the result lacks them.
Value* Matmul(Builder& builder, Value* left, Value* right, AxisSet dropped, Exit* exit);

Value* GetElement(Builder& builder, Value* array, const Values& indices);
void SetElement(Builder& builder, Value* array, const Values& indices, Value* scalar);
// The source is a scalar or has the target's shape, and has the target's dtype.
void Assign(Builder& builder, Value* target, Value* source, Exit* exit, Value* mask = nullptr);

}  // namespace stillframe::ir
