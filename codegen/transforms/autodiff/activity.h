// Activity analysis: finds the values of a span that need derivatives.
//
// A value is active if it depends on a leaf and the result depends on it. A write through one view
// changes the others, so the analysis first groups the arrays that may share memory into families.
// A family's properties also decide where its adjoints are kept.
//
// A segment is a stretch of straight-line code. The span's own region counts as one segment.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "codegen/transforms/autodiff/gradient.h"

namespace stillframe::ir {

class Activity {
 public:
  Activity(const Span& span, const Values& leaves, Value* result);

  // A set of arrays that may share memory through views and jumps. A scalar is a family by itself.
  struct Family {
    bool is_varied = false;  // It depends on a leaf.
    bool is_useful = false;  // The result depends on it.
    bool is_joined = false;  // A join makes it unknown until run time which root a value refers to.
    // It is used in only one segment, so its adjoints need no shadow buffer. They can be values, or
    // lie in an array that is local to that segment.
    bool is_confined = true;
    bool has_windows = false;  // Some view may have one element in several places.
    int segment = -1;          // The last segment that mentions it.
    int last_write = -1;       // The number of its last write, in program order.
    std::vector<Value*> roots;
    std::vector<const Node*> writes;
  };
  const Family& FamilyOf(const Value* value) const;

  bool IsActive(const Value* value) const {
    return FamilyOf(value).is_varied && FamilyOf(value).is_useful;
  }
  // Whether the backward sweep has anything to do for the node, or for the nodes inside it.
  bool IsActive(const Node& node) const { return active_nodes_.contains(&node); }

  bool IsLeaf(const Value* value) const { return leaves_.contains(value); }
  // Whether the value is defined before the span.
  bool IsOutside(const Value* value) const;
  // The array that this one is a view of. Unlike `ir::RootOf`, the search stops at a leaf.
  Value* RootOf(Value* array) const;
  // Whether several positions of the array may be the same element, as in a sliding window.
  bool MayOverlapItself(Value* array) const;
  // Whether the array may be written at or after the node, counting later iterations of its loops.
  bool MayChangeAfter(const Value* array, const Node& node) const;
  // Throws `NoDerivative` if the node is a `CastRole::kMaybeView` copy, and either the copy or its
  // source may be written while the copy is live.
  void RequireUnchangedIfMaybeView(const Node& copy) const;
  int UseCount(const Value* value) const;

  // The families of arrays, in program order.
  const std::vector<const Family*>& families() const { return array_families_; }

 private:
  void RefuseReinterpretation(const Node& node) const;
  void Survey(const std::vector<Node*>& nodes, int segment, int outermost_loop);
  void Note(Node& node, int segment);
  void Connect(const Node& node);
  bool MayChangeAfterUse(const Node& copy) const;
  const Value* Find(const Value* value) const;
  void Propagate(const Value* start, bool forwards, bool Family::* flag);
  bool MarkActive(const Node& node);

  absl::flat_hash_set<const Value*> leaves_;
  struct Place {
    int number;
    int loop;  // The number of the outermost repeating loop around the node, or else `number`.
  };
  absl::flat_hash_map<const Node*, Place> places_;
  absl::flat_hash_set<const Node*> repeating_;
  int segment_count_ = 0;
  std::vector<std::pair<Value*, int>> mentions_;  // Each use or definition of an array, by segment.
  std::vector<Node*> writes_;
  // The union-find forest of the families.
  mutable absl::flat_hash_map<const Value*, const Value*> parents_;
  std::vector<std::pair<const Value*, const Value*>> flows_;
  absl::flat_hash_map<const Value*, int> uses_;
  absl::node_hash_map<const Value*, Family> families_;
  std::vector<const Family*> array_families_;
  absl::flat_hash_set<const Node*> active_nodes_;
  Value objects_;  // One value that stands for everything stored in Python objects.
};

}  // namespace stillframe::ir
