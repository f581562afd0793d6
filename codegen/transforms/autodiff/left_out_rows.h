// A row of a matrix product that the result leaves out must add nothing to the gradient, even if it
// has a NaN. Clearing such rows costs a pass over each factor, so it is done only after a gradient
// has turned out to have a NaN.
#pragma once

#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// If the request `expects_no_nan` and its span has a matrix product, a NaN in one of the gradients
// is a failed speculation.
void ExpectNoNanFromProducts(Builder& builder, const GradientRequest& request,
                             const Values& gradients);

// The factor of a product, with zeros for the NaNs and infinities that meet only zeros of the
// product's adjoint. A row of the left factor, or a column of the right one, lies along `axis`.
Value* WithoutLeftOutRows(Writer& writer, Value* factor, Value* adjoint, int axis);

}  // namespace stillframe::ir
