// Maps the values of a graph to their counterparts in the lowered graph.
//
// A scalar stays a scalar, and an array becomes a pointer with a shape and strides. lower.cc fills
// the map, and build_kernel.cc reads it to find a kernel's operands.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "codegen/ir/builder.h"

namespace stillframe::ir {

// An array in memory.
struct StoredArray {
  enum class Origin : uint8_t { kFresh, kInput, kUnknown };

  DType dtype = DType::kFloat64;
  Origin origin = Origin::kUnknown;
  // True at run time if this is the very array that was allocated or passed in, and not a view.
  Value* is_whole = nullptr;
  Value* data = nullptr;
  Values shape;
  Values strides;
  std::optional<Interval> range;  // The elements' bounds, if they are narrower than the dtype's.

  Value* buffer() const { return data->buffer; }

  // Inputs may overlap each other, but a fresh buffer overlaps only itself.
  bool MayOverlap(const StoredArray& other) const {
    if (origin == Origin::kUnknown || other.origin == Origin::kUnknown) return true;
    if (origin == Origin::kInput) return other.origin == Origin::kInput;
    return buffer() == other.buffer();
  }
};

class LoweredValues {
 public:
  explicit LoweredValues(Graph* lowered) : builder(lowered) {}

  Value* Scalar(const Value* value) {
    if (value->is_constant()) return builder.graph().Constant(value->dtype(), value->bits);
    return scalars.at(value);
  }

  Values Scalars(absl::Span<Value* const> values) {
    Values lowered;
    for (const Value* value : values) lowered.push_back(Scalar(value));
    return lowered;
  }

  // The address of an element.
  Value* Address(const StoredArray& array, const Values& indices) {
    Value* pointer = array.data;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      Value* bytes = builder.Multiply(indices[axis], array.strides[axis]);
      if (bytes->Is(0)) continue;
      pointer = builder.Pure(Op::kOffset, {pointer, bytes}, Type::Pointer());
      pointer->buffer = array.buffer();
    }
    return pointer;
  }

  // Computes whether the two arrays' ranges of addresses, from lowest to highest, intersect.
  Value* Overlaps(const StoredArray& first, const StoredArray& second) {
    if (!first.MayOverlap(second)) return builder.Bool(false);
    const auto reach = [this](const StoredArray& array, Op direction) {
      Value* bytes = builder.Int(direction == Op::kMaximum ? SizeOf(array.dtype) : 0);
      for (size_t axis = 0; axis < array.shape.size(); ++axis) {
        Value* span = builder.Multiply(builder.Subtract(array.shape[axis], builder.Int(1)),
                                       array.strides[axis]);
        bytes = builder.Add(bytes, builder.Apply(direction, {span, builder.Int(0)}));
      }
      return bytes;
    };
    Value* gap =
        builder.Pure(Op::kDistance, {first.data, second.data}, Type::Scalar(DType::kInt64));
    return builder.And(
        builder.Less(builder.Add(gap, reach(second, Op::kMinimum)), reach(first, Op::kMaximum)),
        builder.Less(reach(first, Op::kMinimum), builder.Add(gap, reach(second, Op::kMaximum))));
  }

  Builder builder;
  absl::flat_hash_map<const Value*, Value*> scalars;
  // Fused results, and views of them, are absent.
  absl::node_hash_map<const Value*, StoredArray> arrays;
};

}  // namespace stillframe::ir
