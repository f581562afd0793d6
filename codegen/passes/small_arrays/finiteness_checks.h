// Collects the results of unrolled arithmetic that have yet to be tested for errors.
//
// An arithmetic error makes a result infinite or NaN, and most operations propagate that. So the
// tests are delayed and merged, and a long computation needs only one.
#pragma once

#include "codegen/ir/builder.h"

namespace stillframe::ir {

class PendingFinitenessChecks {
 public:
  explicit PendingFinitenessChecks(Builder& builder) : builder_(builder) {}

  // Emits one scalar operation of the unrolled `node`, and notes its result if it can raise.
  Value* Apply(const Node& node, Op op, const Values& operands, DType dtype);
  // Emits the pending test, unless it can wait until after the node.
  void Before(const Node& node);
  // Emits the pending test, unless it can wait until after a write to the array.
  void BeforeWrite(Value* array);

 private:
  void Test();

  Builder& builder_;
  Values values_;
  const Exit* exit_ = nullptr;  // The exit of the node that made the first pending value.
};

}  // namespace stillframe::ir
