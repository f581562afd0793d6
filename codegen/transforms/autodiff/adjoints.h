// The derivatives of the result, as one segment of the backward sweep gathers them.
//
// They are values for as long as they can be, so that they fuse. Those that outlive the segment go
// to memory: a scalar's to a cell, and an array's to the shadow of its buffer, which has them
// whatever view or variable leads there.
#pragma once

#include "codegen/transforms/autodiff/primal_values.h"

namespace stillframe::ir {

class Cells {
 public:
  // They are allocated where the writer is.
  explicit Cells(Writer& writer);

  bool Has(const Value* scalar) const { return numbers_.contains(scalar); }
  void Add(const Value* scalar, Value* adjoint);
  // Leaves it zero.
  Value* Take(const Value* scalar);

 private:
  Value* NumberOf(const Value* scalar);

  Writer& writer_;
  Value* array_;
  absl::flat_hash_map<const Value*, int64_t> numbers_;
};

// What the segments share.
struct Sweep {
  Writer& writer;
  const Activity& activity;
  Cells cells;
  absl::flat_hash_map<const Value*, Value*> shadows_at_hand;
  Node* start;  // Of the backward sweep.
};

// The view of the array's shadow that lies as the array does.
Value* ShadowOf(Writer& writer, Value* array);

class Adjoints {
 public:
  explicit Adjoints(Sweep& sweep)
      : primal(sweep.writer, sweep.activity), sweep_(sweep), writer_(sweep.writer) {}

  PrimalValues primal;

  // For a scalar, `adjoint` may be an array, which is summed. For an array, it may be a scalar.
  void Add(Value* value, Value* adjoint);
  // Where the value is made. Null for zero.
  Value* Take(Value* value);

  // Where the array's derivatives lie in memory. Values that are still to be added are not there.
  Value* Mirror(Value* array);
  // Adds them for all that may share its memory.
  void FlushToShadow(const Value* array);
  void FlushWrittenToShadow();
  // The forward segment ends before `end`.
  void Finish(const Node* end);

 private:
  struct Part {
    Value* view;
    Value* adjoint;
  };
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
