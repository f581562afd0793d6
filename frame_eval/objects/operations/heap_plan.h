// Plans how a region whose loops work on Python objects can avoid the cost of the C API.
//
// Such a region gets an unboxed heap for the objects that it makes, and fast paths for the usual
// cases of its operations. Its polls get lists of roots, so that garbage can be collected there.
#pragma once

#include <vector>

#include "codegen/ir/graph.h"
#include "frame_eval/guards/inputs.h"
#include "frame_eval/objects/heap/unboxed_heap.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe::objects {

// The words of an inline cache, in which an operation records where it last found an attribute. The
// first two are for an unboxed owner, and the rest for a real one.
enum InlineCacheWord : uint8_t {
  kUnboxedKind,
  kUnboxedOffset,
  kVersion,
  kOffset,
  kNameCount,
  kInlineCacheWords
};

struct HeapPlan {
  // An input that fast paths use has three words: its address, and its tagged value's tag and bits.
  enum InputPart : uint8_t { kAddress, kTag, kBits, kPartCount };

  std::vector<heap::Shape> shapes;
  // The initial values of the words that follow `heap::State`: addresses, inputs and inline caches.
  std::vector<int64_t> words;
  std::map<int, int> input_words;  // Maps an input to the index of its first word.
  bool grows_strings = false;      // See growing_strings.h.
};

// Returns nothing for a region that would not benefit. `snapshots` is indexed by snapshot id.
std::optional<HeapPlan> PlanUnboxedHeap(ir::Graph& lowered, std::vector<Operation>& operations,
                                        const std::vector<SnapshotPlan>& snapshots,
                                        const InputPlan& inputs);

// Writes the fast path of an operation for an unboxed or a real subject, if it has one. It is in
// fast_paths.cc.
std::optional<ir::FastPath> FastPathFor(Operation& operation, bool is_unboxed, HeapPlan& plan,
                                        const InputPlan& inputs);

}  // namespace stillframe::objects
