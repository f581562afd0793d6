// Builds the array operations of a graph, and works out the layouts of their results. The caller
// has checked whatever they require of sizes. `exit` is taken if memory runs out, or on an
// arithmetic error that the host wants to see for itself.
#pragma once

#include <optional>

#include "codegen/ir/builder.h"

namespace stillframe::ir {

// Element `i` of a view is the source's element `offsets + Σ i[axis] * step` along `source_axis`.
struct ViewMap {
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
// Adds leading axes and stretches those of length 1. Any other has the wanted length already.
Value* BroadcastTo(Builder& builder, Value* source, const Values& shape);
Value* Reshape(Builder& builder, Value* contiguous, const Values& shape);

// Nothing checks that it stays within the source.
Value* Restride(Builder& builder, Value* source, DType dtype, Value* offset, const Values& shape,
                const Values& strides, const Layout& layout);
Value* StrideOf(Builder& builder, Value* array, int axis);

Value* NewArray(Builder& builder, DType dtype, const Values& shape, const Axes& order, bool zeroed,
                Exit* exit);

// Each operand is a scalar or has the result's shape.
Value* Map(Builder& builder, Op op, const Values& operands, DType dtype, const Values& shape,
           const Axes& order, Exit* exit);
// The order that NumPy gives the result of a ufunc on these.
Axes ResultOrder(int rank, const Values& operands);

// `axes` gives for each of the source's axes the result's axis that runs along it, or `kIndexed` if
// the next of `indices` chooses there. Those are int64, in bounds, and scalars or of the result's
// shape.
inline constexpr int kIndexed = -1;
Value* Gather(Builder& builder, Value* source, const Axes& axes, const Values& indices,
              const Values& shape, const Axes& order, Exit* exit);
// `count` is how many elements of the mask are true. With no source, the result has a row of
// coordinates for each.
Value* Compress(Builder& builder, Value* mask, Value* source, Value* count, Exit* exit);
// A generalised ufunc with one output, by its `runtime::InnerLoop`. The operands have the same
// `batch_rank` leading axes as the result. It fails on any of `errors`.
Value* CallCoreLoop(Builder& builder, CoreFunction function, Value* loop, const Values& operands,
                    const Values& core_extents, int batch_rank, Type result, uint32_t errors,
                    Exit* exit);

// Returns a scalar if no axis remains.
Value* Reduce(Builder& builder, Op combine, Value* source, AxisSet axes, bool keep_axes,
              Exit* exit);

// `dropped` holds those of the result's last two axes that stand for a vector's missing one.
Value* Matmul(Builder& builder, Value* left, Value* right, AxisSet dropped, Exit* exit);

Value* GetElement(Builder& builder, Value* array, const Values& indices);
void SetElement(Builder& builder, Value* array, const Values& indices, Value* scalar);
// The source is a scalar or has the target's shape, and has the target's dtype.
void Assign(Builder& builder, Value* target, Value* source, Exit* exit, Value* mask = nullptr);

}  // namespace stillframe::ir
