// Defines the graph IR, which capture builds, the passes rewrite and the back ends emit.
//
// It has SSA values in a tree of regions, where a region is a list of nodes. A value is visible to
// the nodes after its definition in its region, and in the regions nested in those.
//
// Array operations mean what they do in NumPy: each reads its operands at its own place in the
// program, and makes a new array or a view. Sizes are ordinary values, so two are known to be equal
// when they are the same value.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "codegen/ir/attributes.h"
#include "codegen/ir/direct_call.h"
#include "codegen/ir/fast_path.h"
#include "codegen/ir/layout.h"
#include "codegen/ir/ops.h"
#include "codegen/ir/reasons.h"
#include "runtime/dtype.h"
#include "runtime/tuning.h"

namespace stillframe::ir {

struct Kernel;
struct Node;
struct Region;
struct Value;

using Values = absl::InlinedVector<Value*, 4>;
using Int128 = __int128;

// Pointers and buffers exist only in lowered graphs, and arrays only in the others.
enum class TypeKind : uint8_t { kScalar, kArray, kPointer, kBuffer };

struct Type {
  TypeKind kind = TypeKind::kScalar;
  DType dtype = DType::kInt64;
  Values shape;
  Layout layout;

  static Type Scalar(DType dtype) { return {TypeKind::kScalar, dtype, {}, {}}; }
  static Type Pointer() { return {TypeKind::kPointer, DType::kInt64, {}, {}}; }
  static Type Buffer() { return {TypeKind::kBuffer, DType::kInt64, {}, {}}; }
  // Leaves the axes of length 1 out of the layout.
  static Type Array(DType dtype, Values shape, const Layout& layout);

  int rank() const { return static_cast<int>(shape.size()); }
  // The axes whose length is the constant 1.
  AxisSet UnitAxes() const;
  bool IsCContiguous() const;
  bool IsFortranContiguous() const;
  // Whether the two types differ at most in their sizes, as values that meet at a join must.
  bool SameClassAs(const Type& other) const;

  bool operator==(const Type&) const = default;
};

// The axes along which the array is broadcast, with a stride of 0.
AxisSet BroadcastAxes(const Type& type);

// The inclusive bounds of an integer or boolean value.
struct Interval {
  Int128 low;
  Int128 high;

  static Interval Of(DType dtype);
  bool operator==(const Interval&) const = default;
  bool Within(const Interval& other) const { return low >= other.low && high <= other.high; }
};

// No array has a longer axis, since its bytes must be addressable.
inline constexpr Interval kExtentRange = {0, INT64_MAX / 2};

struct Value {
  Type type;
  Interval range = {0, 0};
  Node* node = nullptr;      // Set if it is a node's result.
  Region* region = nullptr;  // Set if it is a region's parameter.
  Value* buffer = nullptr;   // For a pointer, the buffer that it points into.
  int64_t bits = 0;          // For a constant, the integer or the bits of a double.

  DType dtype() const { return type.dtype; }
  bool is_array() const { return type.kind == TypeKind::kArray; }
  bool is_constant() const { return node == nullptr && region == nullptr; }
  // Whether it is that integer or boolean constant.
  bool Is(int64_t integer) const { return is_constant() && !IsFloat(dtype()) && bits == integer; }
  double AsDouble() const;
};

// Whether an axis has a constant length that is too short to fill vectors.
constexpr bool IsShortAxis(int64_t length) {
  return length >= 2 && length <= tuning::kLongestShortAxis;
}
inline bool IsShortAxis(const Value* extent) {
  return extent->is_constant() && IsShortAxis(extent->bits);
}

struct SourceLocation {
  std::string file;
  std::string function;
  int line = 0;
  // If one operation serves several source lines, these are their locations, and each one warns.
  std::vector<int> merged = {};
  // The code is in a `fastmath` function, or in one that such a function calls.
  bool fastmath = false;

  auto operator<=>(const SourceLocation&) const = default;
};

// The values that the host needs in order to resume at some point of the program. No memory is
// written between that point and a node that refers to the snapshot, so the node can always
// deoptimise by going back there.
struct Snapshot {
  int id = 0;
  std::vector<Value*> values;
  // If a pass has made it, the id of the captured snapshot by which the host interprets the values.
  int original = -1;
};

// A way out of compiled code, which returns the exit's id and the values of its snapshot.
struct Exit {
  int id = 0;
  Cause cause;
  ExitKind kind = cause.Kind();
  Snapshot* snapshot = nullptr;
  int location = 0;
  // If a pass has made it, the id of the captured exit that the host treats it as. It keeps its own
  // kind.
  int original = -1;
};

// An operation that can raise arithmetic errors.
struct ErrorSource {
  std::string name;
  uint32_t errors = 0;
  int location = 0;
  int position = 0;  // The `Node::position` of its node, which orders the warnings.
  int slot = 0;      // In a kernel, the slot of its step; see `runtime::SlotOfStep`.
};
// A place where compiled code looks for arithmetic errors. A fused kernel has several sources.
struct ErrorSite {
  std::vector<ErrorSource> sources;
  int snapshot = 0;
  // The kernel, if several of its steps can raise the same error, so that the flags do not say
  // which step to warn about.
  std::shared_ptr<const Kernel> ambiguous_kernel = nullptr;
  // The site is in a loop over the elements of one NumPy call, which must warn only once.
  bool is_per_element = false;
};

struct Node {
  Op op = Op::kExit;
  Values operands;
  Values results;
  Attributes attributes;  // Always the struct of its op; see `Become`.
  // What warnings, reports and messages call the node, if that is not the name of its op. It is
  // text for people, and decides nothing else.
  std::string label;
  absl::InlinedVector<Region*, 2> regions;
  Node* target = nullptr;                // The block or loop that a break or a continue goes to.
  Exit* exit = nullptr;                  // Where control goes if the node fails.
  int site = -1;                         // Its index in `Graph::error_sites`, if it has one.
  std::shared_ptr<const Kernel> kernel;  // What a launch runs.
  std::vector<FastPath> fast_paths;      // For a `kHost`. They are tried in turn before the call.
  // So many of those are emitted in line. The rest are in a function that similar nodes share.
  int inline_fast_paths = 0;
  // Its arithmetic errors give no warning.
  bool is_quiet = false;
  // Another node raises the same errors, so dropping this one loses no warning.
  bool is_repeated = false;
  // Although its op has an effect, it is dropped if nothing uses it.
  bool is_optional = false;
  // It is computed in full, for the sake of its arithmetic errors.
  bool is_required = false;
  // It can raise an arithmetic error, and its users may read only some of its elements.
  bool is_partly_used = false;
  // The array is never stored. Each kernel that needs it computes it.
  bool fused = false;
  int location = 0;  // Its index in `Graph::locations`.
  int position = 0;  // Its number in program order, which is assigned just before lowering.

  Region* parent = nullptr;
  int index = 0;  // Increases along the parent's nodes.

  Value* result() const { return results.front(); }

  // The attributes, which must be of that struct.
  template <typename Struct>
  Struct& Get() {
    return std::get<Struct>(attributes);
  }
  template <typename Struct>
  const Struct& Get() const {
    return std::get<Struct>(attributes);
  }
  // The attributes, or null if the op has another struct.
  template <typename Struct>
  Struct* Find() {
    return std::get_if<Struct>(&attributes);
  }
  template <typename Struct>
  const Struct* Find() const {
    return std::get_if<Struct>(&attributes);
  }
  // Turns the node into another operation with the same results, and with default attributes.
  void Become(Op new_op, Values new_operands);

  // Whether it is a maths function that calls NumPy's own loop, and so gives NumPy's bits.
  bool UsesHostLoop() const;
  // Whether it is a call of `pow` that can nearly always be done in line.
  bool IsSimplePower() const;
  // Whether it calls the loop of a ufunc that is not NumPy's, and so may have any effect.
  bool CallsForeignLoop() const {
    return op == Op::kCallLoop && Get<UfuncLoopAttributes>().is_foreign;
  }
  bool CountsIterations() const {
    const auto* poll = Find<PollAttributes>();
    return poll != nullptr && poll->counter >= 0;
  }
  bool IsHost(HostRole role) const { return op == Op::kHost && Get<HostAttributes>().role == role; }
  // Whether it is an elementwise operation on arrays.
  bool IsMap() const { return IsElementwise(op) && result()->is_array(); }
};

struct Region {
  Values parameters;
  std::vector<Node*> nodes;
  Node* parent = nullptr;

  void Append(Node* node);
  void SetNodes(const std::vector<Node*>& new_nodes);
};

// The reasons why a loop was not vectorised or not run in parallel. Each is null if it was.
struct LoopVerdict {
  const char* against_vectors = nullptr;
  const char* against_threads = nullptr;
};

// The instrumentation that the machine code gets, for profiling.
struct Probes {
  bool marks_locations = false;  // It reports each location it reaches; see `CallContext::Mark`.
  bool names_functions = false;  // Its functions are named after their places in the source.
  bool polls_always = false;     // For tests: the host can stop it at every iteration of a loop.
};

class Graph {
 public:
  Graph() : body_(NewRegion(nullptr)) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // The outermost region. Its parameters are the graph's inputs.
  Region* body() const { return body_; }

  Region* NewRegion(Node* parent);
  Node* NewNode(Op op);
  Value* AddParameter(Region* region, Type type);
  Value* AddResult(Node* node, Type type);
  Value* Constant(DType dtype, int64_t bits);
  Snapshot* NewSnapshot(std::vector<Value*> values);
  Exit* NewExit(Cause cause, Snapshot* snapshot, int location);
  // Returns the index of a location in `locations`, and adds it if it is new.
  int Locate(const SourceLocation& location);

  bool IsFastMath(size_t location) const {
    return location < locations.size() && locations[location].fastmath;
  }

  size_t node_count() const { return nodes_.size(); }

  // These two are indexed by id.
  std::deque<Snapshot> snapshots;
  std::deque<Exit> exits;
  std::vector<SourceLocation> locations;
  std::vector<ErrorSite> error_sites;
  std::map<const Node*, LoopVerdict> loop_verdicts;
  Probes probes;
  // For each poll or direct call at which the host may collect garbage, the values that refer to
  // its objects.
  std::map<const Node*, Values> roots;
  std::map<const Node*, DirectCall> direct_calls;
  // If this is set, the graph has no nodes and serves only to compile the kernel's checked form.
  // Its code returns the address of that form in place of an exit's id.
  std::shared_ptr<const Kernel> checked_kernel;
  // The host reports arithmetic errors. The host of a package does not.
  bool gives_warnings = false;
  // The host provides NumPy's loops for the maths functions; see `UsesHostLoop`.
  bool has_host_loops = false;
  // Some elements of a fused error source may never be computed, so a warning may be lost.
  bool may_miss_errors = false;
  bool has_fast_paths = false;
  bool is_for_npu = false;
  // It is worth more compile time: small arrays are unrolled and loop invariants are hoisted.
  bool is_hot = false;
  // A small array has held an infinity or a NaN, so arithmetic that can raise is not unrolled.
  bool meets_non_finite = false;

 private:
  Value* NewValue(Type type);

  std::deque<Region> regions_;
  std::deque<Node> nodes_;
  std::deque<Value> values_;
  absl::flat_hash_map<std::pair<DType, int64_t>, Value*> constants_;
  std::map<SourceLocation, int> location_ids_;
  Region* body_;
};

// How many 64-bit slots these scalars, pointers and buffers take; see `SlotsOf`.
size_t SlotCount(absl::Span<Value* const> values);

// Visits nodes in program order, each before the nodes of its regions.
void Walk(const Region& region, absl::FunctionRef<void(Node*)> visit);

// Visits what the node itself needs: its operands and the buffers that they point into, its
// results' sizes, and its snapshot's values.
void ForEachUse(const Node& node, absl::FunctionRef<void(Value*)> visit);
// The same, but without the snapshot.
void ForEachOwnUse(const Node& node, absl::FunctionRef<void(Value*)> visit);

// Whether `node` has always run when control reaches the end of `region`.
bool DominatesEnd(const Node& node, const Region* region);

// Whether `inner` is `outer` or lies inside it.
bool Encloses(const Region* outer, const Region* inner);

}  // namespace stillframe::ir
