// Captures indexing with arrays of integers or booleans, which NumPy calls advanced indexing.
//
// A read becomes a gather, which can fuse, and a write becomes a loop over the elements. The
// indices are checked beforehand in a pass of their own, since a check inside a kernel could be
// dropped along with the kernel. For indexing by a single mask, see masks.h.
#pragma once

#include <functional>

#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::capture::numpy {

// Returns the items of a tuple key. Any other key is its own only item.
AbstractValues KeyItems(Context& context, const AbstractValue* key);
// Whether an item of the key is an array, a list or a tuple.
bool IsAdvanced(Context& context, const AbstractValue* key);
// Counts negative indices from the end, checks the bounds, and casts to int64.
Nd NormalizeIndices(const Nd& indices, Value* length);

// The elements of an array that index arrays select, which can be read or written.
class Picks {
 public:
  // Returns nothing unless the key is advanced.
  static std::optional<Picks> Of(Context& context, const AbstractValue* array,
                                 const AbstractValue* key);
  // `indices` has one normalised index array for each axis in `indexed`. They are broadcast
  // together, and their common shape becomes the result's axes from `place` on.
  Picks(const Nd& source, const ir::Axes& indexed, const Nds& indices, int place);

  const Values& shape() const { return shape_; }
  // Copies the elements into a new array. It has NumPy's memory order, unless another is given.
  Nd Gather() const { return is_transposed_ ? Gather(order_).MarkedAsView() : Gather(order_); }
  Nd Gather(const ir::Axes& order) const;
  // Stores the values. With `combine`, it stores `combine(old, given)` instead, as `ufunc.at` does.
  void Scatter(const Nd& values,
               const std::function<Value*(Value* old, Value* given)>& combine = {}) const;

 private:
  Nd source_;
  ir::Axes axes_;  // See `ir::Gather`.
  Values indices_;
  Values shape_;
  ir::Axes order_;
  // NumPy's result would be a transposed view, which moves the axes of the indices to `place`.
  bool is_transposed_;
  // Each index may select a whole subarray rather than a single element.
  bool has_rows_ = false;
};

}  // namespace stillframe::capture::numpy
