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

// The words of an inline cache, in which an operation records where it last found a variable.
enum InlineCacheWord : uint8_t {
  // For an unboxed instance.
  kUnboxedKind,
  kUnboxedOffset,
  // For a real instance with no dict.
  kVersion,
  kOffset,
  kNameCount,
  // For one with a dict, or for a global. The location is three words from `cpython::LocateName`.
  kVersionWithDict,
  kLocation,
  kInlineCacheWords = kLocation + 3,
  kPermittedDict = kVersion,  // For a store in a dict, the last one that the run may change.
  kVisits = kUnboxedKind,     // A global counts the calls of the host here.
};
// No kind and no version tag has this value, so an empty inline cache never matches.
inline constexpr int64_t kEmptyCacheWord = int64_t{1} << 40;

struct HeapPlan {
  // An input that fast paths use has three words: its address, and its tagged value's tag and bits.
  enum InputPart : uint8_t { kAddress, kTag, kBits, kPartCount };

  std::vector<heap::Shape> shapes;
  // The initial values of the words that follow `heap::State`: addresses, inputs and inline caches.
  // A run also fills in the caches here, so that later runs start with them.
  mutable std::vector<int64_t> words;
  std::map<int, int> input_words;  // Maps an input to the index of its first word.
  bool grows_strings = false;      // See growing_strings.h.
  // Loops work on real objects, and nothing on arrays, so the run never releases the GIL for long.
  bool keeps_gil = false;
  // Each operation that may repeat is expected to take a fast path.
  bool has_only_fast_paths = true;
  bool borrows = false;  // See borrowed_results.h.
};

// Returns nothing for a region that would not benefit. `snapshots` is indexed by snapshot id.
std::optional<HeapPlan> PlanUnboxedHeap(ir::Graph& lowered, std::vector<Operation>& operations,
                                        const std::vector<SnapshotPlan>& snapshots,
                                        const InputPlan& inputs);

}  // namespace stillframe::objects
