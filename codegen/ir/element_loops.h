// Builds loops over single elements, for operations whose order matters or whose steps depend on
// data. They do not poll, so each is one array statement as far as the host is concerned.
#pragma once

#include "codegen/ir/builder.h"

namespace stillframe::ir {

// These carry scalars from trip to trip, and return them as the last has left them. If a callback
// throws, the graph is as it was before.
Values While(Builder& builder, const Values& start,
             absl::FunctionRef<Value*(const Values&)> condition,
             absl::FunctionRef<Values(const Values&)> body);
Values For(Builder& builder, Value* begin, Value* end, const Values& start,
           absl::FunctionRef<Values(Value* index, const Values&)> body);
// Visits each position of a shape. `order` has the axes from the outermost loop; others stay at 0.
Values Nest(Builder& builder, const Values& shape, const Axes& order, const Values& start,
            absl::FunctionRef<Values(const Values& position, const Values&)> body);
// Likewise, in C order and with nothing carried.
void ForEachPosition(Builder& builder, const Values& shape,
                     absl::FunctionRef<void(const Values& position)> body);

void When(Builder& builder, Value* condition, absl::FunctionRef<void()> body);
// Computes only the side that is taken. Both give scalars of the same dtypes.
Values Branch(Builder& builder, Value* condition, absl::FunctionRef<Values()> if_true,
              absl::FunctionRef<Values()> if_false);

}  // namespace stillframe::ir
