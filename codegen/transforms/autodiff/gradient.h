// The entry points of automatic differentiation, which capture calls before any pass has run.
//
// In reverse mode, the nodes that compute a scalar become the forward sweep, and a backward sweep
// is appended. It consists of the graph's ordinary operations, so the later passes fuse it like any
// other code. Forward mode is in tangents.cc.
#pragma once

#include <string>

#include "codegen/ir/builder.h"

namespace stillframe::ir {

// The code to differentiate: the nodes from `begin` to the end of a region. No jump leaves the
// span, and each of its exits goes back to before it.
struct Span {
  Region* region;
  size_t begin;

  std::vector<Node*> nodes() const { return {region->nodes.begin() + begin, region->nodes.end()}; }
};

struct GradientRequest {
  Span span;
  Values leaves;  // The inputs to differentiate by. `MarkLeaf` has made them before the span.
  Value* result;  // A real scalar, which the last node makes.
  Value* budget;  // The most bytes that the tape should hold.
  // Without checkpoints, a tape that passes the budget is a failed speculation.
  bool uses_checkpoints;
  // See `ExpectNoNanFromProducts`.
  bool expects_no_nan;
  // Makes an exit with a new snapshot. Nothing is fused across two snapshots.
  absl::FunctionRef<Exit*(const Cause&)> new_exit;
  // Gives the address of the `runtime::InnerLoop` that inverts a float64 matrix.
  absl::FunctionRef<Value*()> inverse;
};

// Thrown for an operation that the result depends on, but that has no derivative.
struct NoDerivative {
  int location;
  Cause cause;
};

// Returns a new value for the same array or scalar, so that its uses as a leaf can be told from any
// other uses.
Value* MarkLeaf(Builder& builder, Value* value);
// Returns a copy that differentiation treats as a constant.
Value* StopGradient(Builder& builder, Value* value, Exit* exit);

// Notes that NumPy might have made a view in place of this copy. Neither the copy nor its source
// may be written afterwards, since that would show the difference.
void MarkAsMaybeView(Node& copy);

// Returns the derivative by each leaf. The span's writes to arrays from before it are redirected to
// copies, so that it can be run again. `kept` holds the values that are used after the span, and
// its entries may be replaced by such copies.
Values Differentiate(Builder& builder, GradientRequest request, Values& kept);
// Only redirects the writes to copies. It is for a span that always exits, and so has no result.
void Isolate(Builder& builder, GradientRequest request);
// The forward-mode counterpart of `Differentiate`. Returns the derivative of the result as the
// leaves move in these directions. The leaves must be contiguous, and the result may be an array.
Value* PushForward(Builder& builder, GradientRequest request, const Values& directions,
                   Values& kept);

}  // namespace stillframe::ir
