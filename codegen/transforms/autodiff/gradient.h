// Reverse-mode differentiation. The nodes that compute a scalar become the forward sweep, and a
// backward sweep is appended, in the same operations, for the later passes to fuse like any others.
#pragma once

#include <string>

#include "codegen/ir/builder.h"

namespace stillframe::ir {

// The nodes from `begin` to the end of a region. No jump leaves them, and each of their exits goes
// back to before them.
struct Span {
  Region* region;
  size_t begin;

  std::vector<Node*> nodes() const { return {region->nodes.begin() + begin, region->nodes.end()}; }
};

struct GradientRequest {
  Span span;
  Values leaves;  // From `MarkLeaf`, before the span.
  Value* result;  // A real scalar, which the last node makes.
  Value* budget;  // For the tape, in bytes.
  // Without checkpoints, a tape that passes the budget is a failed speculation.
  bool uses_checkpoints;
  // See `ExpectNoNanFromProducts`.
  bool expects_no_nan;
  // One with a snapshot of its own, since nothing is fused from one snapshot to another.
  absl::FunctionRef<Exit*(const Cause&)> new_exit;
  // The `runtime::InnerLoop` of a float64 matrix's inverse.
  absl::FunctionRef<Value*()> inverse;
};

// Thrown for what has a part in the result, but no derivative.
struct NoDerivative {
  int location;
  Cause cause;
};

// The same array or scalar, as a value that nothing else uses.
Value* MarkLeaf(Builder& builder, Value* value);
// A copy that counts as a constant.
Value* StopGradient(Builder& builder, Value* value, Exit* exit);

// NumPy might have given a view in place of this copy, so neither may be written afterwards.
void MarkAsMaybeView(Node& copy);

// Returns the derivative for each leaf. The span's writes to older arrays go to copies instead, so
// that it can be run again. `kept` are what is used after it, and may be replaced.
Values Differentiate(Builder& builder, GradientRequest request, Values& kept);
// For a span that always ends in an exit: it only gets those copies.
void Isolate(Builder& builder, GradientRequest request);
// Like `Differentiate`, in forward mode: how the result changes as the leaves do in these
// directions. The leaves are packed, and the result may be an array.
Value* PushForward(Builder& builder, GradientRequest request, const Values& directions,
                   Values& kept);

}  // namespace stillframe::ir
