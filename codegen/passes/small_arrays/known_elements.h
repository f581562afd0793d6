// Store-to-load forwarding and redundant load elimination for unrolled arrays.
//
// It tracks which scalar each element is known to hold at the current point of the graph. An array
// whose elements are all forwarded is never read, and then needs no memory.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "codegen/analysis/aliases.h"
#include "codegen/ir/builder.h"

namespace stillframe::ir {

class KnownElements {
 public:
  KnownElements(Builder& builder, const Aliases& aliases)
      : builder_(&builder), aliases_(&aliases) {}

  // Returns the element's value, or null if it is not known.
  Value* Find(Value* array, const Values& indices);
  // Returns the element's value, and emits a load if it is not known. A scalar is returned as is.
  Value* Read(Value* array, const Values& indices);
  // Emits a store, and records it.
  void Write(Value* array, const Values& indices, Value* scalar);
  // Records a store that is already in the graph.
  void NoteWrite(Value* array, const Values& indices, Value* scalar);
  // Forgets what the node may change.
  void Pass(const Node& node);

 private:
  struct Place {
    Value* array;
    Values indices;

    bool operator==(const Place&) const = default;
    bool IsApartFrom(const Place& other) const;
  };

  Place Resolve(Place place);
  Value* Find(const Place& place) const;

  Builder* builder_;
  const Aliases* aliases_;
  absl::flat_hash_map<const Value*, std::vector<std::pair<Place, Value*>>> by_root_;
};

}  // namespace stillframe::ir
