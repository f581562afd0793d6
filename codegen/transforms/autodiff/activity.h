// Which values of a span carry derivatives, and which of its arrays may be the same memory.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "codegen/transforms/autodiff/gradient.h"

namespace stillframe::ir {

class Activity {
 public:
  Activity(const Span& span, const Values& leaves, Value* result);

  // Arrays that may share memory, through views and jumps. A scalar is one by itself.
  struct Family {
    bool is_varied = false;  // It depends on a leaf.
    bool is_useful = false;  // The result depends on it.
    bool is_joined = false;  // Which array a value is, is known only at run time.
    // Its derivatives can be values, or lie in an array that one stretch of code makes and drops.
    bool is_confined = true;
    bool has_windows = false;  // Some view may have one element in several places.
    int segment = -1;
    int last_write = -1;
    std::vector<Value*> roots;
    std::vector<const Node*> writes;
  };
  const Family& FamilyOf(const Value* value) const;

  bool IsActive(const Value* value) const {
    return FamilyOf(value).is_varied && FamilyOf(value).is_useful;
  }
  // Whether the backward sweep has anything to do for it, or for the nodes inside it.
  bool IsActive(const Node& node) const { return active_nodes_.contains(&node); }

  bool IsLeaf(const Value* value) const { return leaves_.contains(value); }
  bool IsOutside(const Value* value) const;
  // The array that it is a view of.
  Value* RootOf(Value* array) const;
  bool MayOverlapItself(Value* array) const;
  bool MayChangeAfter(const Value* array, const Node& node) const;
  // Throws `NoDerivative` for a `kMayBeView` copy, if that or its operand may be written while it
  // lives.
  void RequireUnchangedIfMaybeView(const Node& copy) const;
  int UseCount(const Value* value) const;

  // Of arrays, in the order of the program.
  const std::vector<const Family*>& families() const { return array_families_; }

 private:
  void RefuseReinterpretation(const Node& node) const;
  void Survey(const std::vector<Node*>& nodes, int segment, int outermost_loop);
  void Note(Node& node, int segment);
  void Connect(const Node& node);
  bool MayChangeAfterUse(const Node& copy) const;
  const Value* Find(const Value* value) const;
  void Spread(const Value* start, bool forwards, bool Family::* flag);
  bool MarkActive(const Node& node);

  absl::flat_hash_set<const Value*> leaves_;
  struct Place {
    int number;
    int loop;  // The number of the outermost repeating loop around it, or its own.
  };
  absl::flat_hash_map<const Node*, Place> places_;
  absl::flat_hash_set<const Node*> repeating_;
  int segment_count_ = 0;
  std::vector<std::pair<Value*, int>> mentions_;  // Of arrays, with their segments.
  std::vector<Node*> writes_;
  mutable absl::flat_hash_map<const Value*, const Value*> parents_;
  std::vector<std::pair<const Value*, const Value*>> flows_;
  absl::flat_hash_map<const Value*, int> uses_;
  absl::node_hash_map<const Value*, Family> families_;
  std::vector<const Family*> array_families_;
  absl::flat_hash_set<const Node*> active_nodes_;
  Value objects_;  // Stands for all that is kept in Python's objects.
};

}  // namespace stillframe::ir
