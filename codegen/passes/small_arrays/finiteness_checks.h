// The results of unrolled arithmetic that have yet to be tested. An error makes a result infinite
// or NaN, and most operations pass that on, so a long computation needs one test.
#pragma once

#include "codegen/ir/builder.h"

namespace stillframe::ir {

class PendingFinitenessChecks {
 public:
  explicit PendingFinitenessChecks(Builder& builder) : builder_(builder) {}

  // Computes a part of `node`.
  Value* Apply(const Node& node, Op op, const Values& operands, DType dtype);
  // Tests them, unless that can wait until after the node.
  void Before(const Node& node);
  // Likewise, for a write.
  void BeforeWrite(Value* array);

 private:
  void Test();

  Builder& builder_;
  Values values_;
  const Exit* exit_ = nullptr;  // Of the first.
};

}  // namespace stillframe::ir
