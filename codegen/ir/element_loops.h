// Builds structured loops and branches over single elements.
//
// They serve array operations that cannot be kernels, because their order matters or their steps
// depend on data. The loops have no poll, so the host sees each as one array operation.
#pragma once

#include "codegen/ir/builder.h"

namespace stillframe::ir {

// These loops carry scalars from one iteration to the next, beginning with `start`, and return
// their final values. If a callback throws, the unfinished loop is removed from the graph.
Values While(Builder& builder, const Values& start,
             absl::FunctionRef<Value*(const Values&)> condition,
             absl::FunctionRef<Values(const Values&)> body);
Values For(Builder& builder, Value* begin, Value* end, const Values& start,
           absl::FunctionRef<Values(Value* index, const Values&)> body);
// Builds a loop nest over the positions of a shape. `order` lists the axes from the outermost loop
// inwards, and the index along any other axis stays 0.
Values Nest(Builder& builder, const Values& shape, const Axes& order, const Values& start,
            absl::FunctionRef<Values(const Values& position, const Values&)> body);
// Builds such a nest in C order, with no carried values.
void ForEachPosition(Builder& builder, const Values& shape,
                     absl::FunctionRef<void(const Values& position)> body);

void When(Builder& builder, Value* condition, absl::FunctionRef<void()> body);
// Computes only the side that is taken. Both sides must return scalars of the same dtypes.
Values Branch(Builder& builder, Value* condition, absl::FunctionRef<Values()> if_true,
              absl::FunctionRef<Values()> if_false);

}  // namespace stillframe::ir
