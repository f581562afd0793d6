// Gives one segment of the backward sweep the values that its forward twin had.
#pragma once

#include "codegen/transforms/autodiff/activity.h"
#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// Whether the backward sweep can simply use it.
bool IsAtHand(const Value* value, const Span& span);

class PrimalValues {
 public:
  // The backward segment begins where the writer is.
  PrimalValues(Writer& writer, const Activity& activity)
      : writer_(writer), activity_(activity), pop_(writer.Pop()) {}

  // The very value: of an array, its memory, whatever is in that by now. What is cheap is computed
  // again, and the rest comes from the tape.
  Value* operator()(Value* value);
  Values operator()(absl::Span<Value* const> values);
  Type operator()(Type type);
  // With the elements that it had at the node, of which it is an operand or the result.
  Value* Contents(Value* value, const Node& node);

  // The forward segment ends before `end`.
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
