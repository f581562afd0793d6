// Makes the real objects of a snapshot.
#pragma once

#include <vector>

#include "absl/container/inlined_vector.h"
#include "frame_eval/exits/recipe.h"
#include "frame_eval/guards/inputs.h"
#include "runtime/memory/buffers.h"

namespace stillframe {

// A frame between two regions, or on its way to the interpreter.
struct LiveFrame {
  PyRef function;
  int position = 0;
  std::vector<PyRef> slots;
};

class Materializer {
 public:
  Materializer(const SnapshotPlan& plan, const LoadedInputs& inputs, const int64_t* outputs)
      : plan_(plan), inputs_(inputs), outputs_(outputs), made_(plan.recipes.size()) {}

  // Either also carries out the snapshot's assignments. They set an error if they fail.
  PyRef Result();
  bool AppendFrames(std::vector<LiveFrame>& frames);

 private:
  // Borrowed. Null if the value is empty, or if it or another failed.
  PyObject* Get(int recipe);
  bool CarryOutWrites();
  PyObject* Make(const Recipe& recipe);
  PyObject* MakeArray(const Recipe& recipe);
  PyObject* MakeIterator(const Recipe& recipe);
  PyObject* MakeFunction(const Recipe& recipe);
  PyObject* WholeArray(int64_t handle);

  const SnapshotPlan& plan_;
  const LoadedInputs& inputs_;
  const int64_t* outputs_;
  absl::InlinedVector<PyRef, 4> made_;
  absl::InlinedVector<std::pair<int64_t, PyRef>, 2> adopted_;
  bool failed_ = false;
};

}  // namespace stillframe
