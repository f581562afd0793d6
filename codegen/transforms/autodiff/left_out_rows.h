// Keeps the NaNs in unused rows of a matrix product out of the gradient.
//
// A row that the result does not depend on has a zero adjoint and must contribute nothing, but zero
// times NaN is NaN. Clearing such rows costs a pass over each factor, so that is compiled only
// after a gradient has turned out to have a NaN.
#pragma once

#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {

// If the request `expects_no_nan` and its span has a matrix product, a NaN in one of the gradients
// is a failed speculation.
void ExpectNoNanFromProducts(Builder& builder, const GradientRequest& request,
                             const Values& gradients);

// Returns a factor of a product, with its NaNs and infinities replaced by zero wherever they would
// be multiplied only by zeros of the product's adjoint. `axis` runs along a row of the left factor,
// or along a column of the right one.
Value* WithoutLeftOutRows(Writer& writer, Value* factor, Value* adjoint, int axis);

}  // namespace stillframe::ir
