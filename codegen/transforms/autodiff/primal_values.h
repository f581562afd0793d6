// Gives a segment of the backward sweep the primal values that its forward segment computed.
//
// A value that is still in scope is used directly, and a cheap one is computed again. Any other is
// pushed on the tape at the end of the forward segment, and popped at the start of the backward
// one.
#pragma once

#include "codegen/transforms/autodiff/activity.h"
#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// Whether the value is in scope throughout the backward sweep, and so needs no saving.
bool IsInScopeOfBackwardSweep(const Value* value, const Span& span);

class PrimalValues {
 public:
  // The backward segment begins at the writer's current position.
  PrimalValues(Writer& writer, const Activity& activity)
      : writer_(writer), activity_(activity), pop_(writer.Pop()) {}

  // Returns the forward sweep's value. For an array that is the same memory, whose elements may
  // have been overwritten since.
  Value* operator()(Value* value);
  Values operator()(absl::Span<Value* const> values);
  Type operator()(Type type);
  // Returns an operand or the result of `node` with the elements that it had at that node. If the
  // array may be overwritten later, the forward sweep saves a copy.
  Value* Contents(Value* value, const Node& node);

  // Inserts the push of the saved values before `end`, where the forward segment ends.
  void Finish(const Node* end);

 private:
  bool IsCheap(const Node& node) const;
  Value* Remake(const Node& node);
  Value* Save(Value* value, Type type);

  Writer& writer_;
  const Activity& activity_;
  Node* pop_;
  Values saved_;
  absl::flat_hash_map<const Value*, Value*> known_;
  absl::flat_hash_map<const Value*, Value*> popped_;
  absl::flat_hash_map<std::pair<const Value*, const Node*>, Value*> copies_;
};

}  // namespace stillframe::ir
