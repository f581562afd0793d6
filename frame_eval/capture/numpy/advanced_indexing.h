// Indexing with arrays of integers or booleans.
#pragma once

#include <functional>

#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::capture::numpy {

// The items of a tuple, or else the key alone.
AbstractValues KeyItems(Context& context, const AbstractValue* key);
bool IsAdvanced(Context& context, const AbstractValue* key);
// Counts negative indices from the end, checks the bounds, and casts to int64.
Nd NormalizeIndices(const Nd& indices, Value* length);

// The elements of an array that index arrays pick out.
class Picks {
 public:
  // Nothing unless the key is advanced.
  static std::optional<Picks> Of(Context& context, const AbstractValue* array,
                                 const AbstractValue* key);
  // `indices` are normalised, one for each of `indexed`. Their common shape becomes the result's
  // axes from `place` on.
  Picks(const Nd& source, const ir::Axes& indexed, const Nds& indices, int place);

  const Values& shape() const { return shape_; }
  // In NumPy's memory order, unless another is given.
  Nd Gather() const { return is_transposed_ ? Gather(order_).MarkedAsView() : Gather(order_); }
  Nd Gather(const ir::Axes& order) const;
  // Stores the values, or what `combine` makes of each old element and its value.
  void Scatter(const Nd& values,
               const std::function<Value*(Value* old, Value* given)>& combine = {}) const;

 private:
  Nd source_;
  ir::Axes axes_;  // See `ir::Gather`.
  Values indices_;
  Values shape_;
  ir::Axes order_;
  bool is_transposed_;     // NumPy moves the index's axes to their place by a view.
  bool has_rows_ = false;  // Each index picks more than one element.
};

}  // namespace stillframe::capture::numpy
