// Accumulates adjoints, the derivatives of the result by each value, during the backward sweep.
//
// Each segment of straight-line code has its own `Adjoints`. They stay SSA values for as long as
// they can, so that they fuse. An adjoint that outlives its segment goes to memory. A scalar's goes
// to a cell. An array's goes to the shadow of its buffer, which has the same offsets as the buffer
// and so serves every view of it.
#pragma once

#include "codegen/transforms/autodiff/primal_values.h"

namespace stillframe::ir {

// Holds the adjoints of scalars between segments, in one float64 array with a cell for each.
class Cells {
 public:
  // The array is allocated at the writer's current position.
  explicit Cells(Writer& writer);

  bool Has(const Value* scalar) const { return numbers_.contains(scalar); }
  void Add(const Value* scalar, Value* adjoint);
  // Returns the adjoint, and resets its cell to zero.
  Value* Take(const Value* scalar);

 private:
  Value* NumberOf(const Value* scalar);

  Writer& writer_;
  Value* array_;
  absl::flat_hash_map<const Value*, int64_t> numbers_;
};

// The state that all the segments of one backward sweep share.
struct Sweep {
  Writer& writer;
  const Activity& activity;
  Cells cells;
  // The shadows of arrays that are visible throughout the sweep. Each is made once, before `start`.
  absl::flat_hash_map<const Value*, Value*> shared_shadows;
  Node* start;  // The first node of the backward sweep.
};

// Returns the view of the shadow buffer that has the same offset and strides as the array.
Value* ShadowOf(Writer& writer, Value* array);

class Adjoints {
 public:
  explicit Adjoints(Sweep& sweep)
      : primal(sweep.writer, sweep.activity), sweep_(sweep), writer_(sweep.writer) {}

  PrimalValues primal;

  // Adds to a value's adjoint. For a scalar value, `adjoint` may be an array, which is summed. For
  // an array, it may be a scalar, which is broadcast.
  void Add(Value* value, Value* adjoint);
  // Returns the complete adjoint, or null for zero. It is called at the value's definition.
  Value* Take(Value* value);

  // The view of memory that holds the array's adjoint. It lacks the contributions that are pending.
  Value* Mirror(Value* array);
  // Adds the pending contributions to memory, for all the arrays that may alias this one.
  void FlushToShadow(const Value* array);
  // Does so for every family that is written or joined.
  void FlushWrittenToShadow();
  // Flushes everything, and saves the primal values. The forward segment ends just before `end`.
  void Finish(const Node* end);

 private:
  // A contribution to a view that covers only a part of its root.
  struct Part {
    Value* view;
    Value* adjoint;
  };
  // The contributions to one root that have not been added to its `memory` yet.
  struct Pending {
    Value* root;
    Value* whole = nullptr;
    std::vector<Part> parts;
    Value* memory = nullptr;
  };

  Pending& PendingFor(Value* root);
  Value* MemoryOf(Value* root);
  Value* ThroughView(const Node& view, Value* adjoint);
  void AddInto(Value* mirror, Value* adjoint, bool may_overlap);
  void AddParts(Pending& pending);
  void AddStencil(const std::vector<Part>& parts);
  void FlushToShadow(Pending& pending);

  Sweep& sweep_;
  Writer& writer_;
  std::deque<Pending> pending_;
  absl::flat_hash_map<const Value*, Pending*> pending_by_root_;
};

}  // namespace stillframe::ir
