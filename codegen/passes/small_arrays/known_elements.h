// What the elements of arrays are known to be at one place in a graph, so that they need not be
// loaded.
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

  // Null if it is not known.
  Value* Find(Value* array, const Values& indices);
  // A scalar is its own element.
  Value* Read(Value* array, const Values& indices);
  void Write(Value* array, const Values& indices, Value* scalar);
  // For a write that the graph has already.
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
