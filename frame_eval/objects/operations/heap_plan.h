// Prepares a region whose loops work on Python's objects: it gets a store for native ones,
// shortcuts for the usual operations, and roots at its polls, where the dead can then be let go of.
#pragma once

#include <vector>

#include "codegen/ir/graph.h"
#include "frame_eval/guards/inputs.h"
#include "frame_eval/objects/heap/unboxed_heap.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe::objects {

// The words in which an operation on an attribute notes where it last found it.
enum InlineCacheWord : uint8_t {
  kUnboxedKind,
  kUnboxedOffset,
  kVersion,
  kOffset,
  kNameCount,
  kInlineCacheWords
};

struct HeapPlan {
  // The words that an input goes to: its address, and its tag and bits as a cell.
  enum InputPart : uint8_t { kAddress, kTag, kBits, kPartCount };

  std::vector<heap::Shape> shapes;
  std::vector<int64_t> words;  // Those after the `heap::State`, as a run begins.
  std::map<int, int> input_words;
};

// Nothing for a region that would not gain. `snapshots` are by their ids.
std::optional<HeapPlan> PlanUnboxedHeap(ir::Graph& lowered, std::vector<Operation>& operations,
                                        const std::vector<SnapshotPlan>& snapshots,
                                        const InputPlan& inputs);

// fast_paths.cc. For an operation on a native object, or on a real one.
std::optional<ir::FastPath> FastPathFor(Operation& operation, bool is_unboxed, HeapPlan& plan,
                                        const InputPlan& inputs);

}  // namespace stillframe::objects
