// Supplies the elements of an array to a scalar loop that reads each of them once.
//
// Such a loop is not a kernel, so the fusion pass cannot merge anything into it. If the array is a
// cheap expression of a gather and nothing else needs it, `Elements` computes each element where it
// is read, and the array is never stored. `np.add.reduceat(data * x[columns], starts)` then takes
// one pass.
#pragma once

#include <map>

#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::capture::numpy {

class Elements {
 public:
  // `prepare` is called on each array that will be read from memory, and returns it or a copy.
  Elements(const Nd& array, absl::FunctionRef<Nd(const Nd&)> prepare);
  explicit Elements(const Nd& array) : Elements(array, [](const Nd& read) { return read; }) {}
  // Always reads the elements from memory.
  static Elements Stored(const Nd& array) { return {array, Read{}}; }

  const Nd& array() const { return array_; }
  bool are_computed() const { return !read_.empty(); }
  Value* Get(const Values& position) const;

 private:
  using Read = std::map<const Value*, Value*>;

  Elements(const Nd& array, Read read) : array_(array), read_(std::move(read)) {}
  bool CollectExpression(Value* value, std::vector<ir::Node*>& computed, Values& read) const;
  Value* Compute(Value* value, const Values& position) const;

  Nd array_;
  // Maps each array that the expression reads to what `prepare` returned for it. It is empty if the
  // elements are not computed.
  Read read_;
};

}  // namespace stillframe::capture::numpy
