// For a loop that reads each element of an array once. If the array is a cheap expression of a
// gather that nothing else needs, its elements are computed where they are read, and it is never
// stored: `np.add.reduceat(data * x[columns], starts)` is then one pass.
#pragma once

#include <map>

#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::capture::numpy {

class Elements {
 public:
  // `prepare` gets each array that will be read, and returns it or a copy.
  Elements(const Nd& array, absl::FunctionRef<Nd(const Nd&)> prepare);
  explicit Elements(const Nd& array) : Elements(array, [](const Nd& read) { return read; }) {}
  static Elements Stored(const Nd& array) { return {array, Read{}}; }

  const Nd& array() const { return array_; }
  bool are_computed() const { return !read_.empty(); }
  Value* Get(const Values& position) const;

 private:
  using Read = std::map<const Value*, Value*>;

  Elements(const Nd& array, Read read) : array_(array), read_(std::move(read)) {}
  bool Survey(Value* value, std::vector<ir::Node*>& computed, Values& read) const;
  Value* Compute(Value* value, const Values& position) const;

  Nd array_;
  Read read_;  // What `prepare` has made of each array.
};

}  // namespace stillframe::capture::numpy
