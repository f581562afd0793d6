// Builds the real objects and frames that a `SnapshotPlan` describes.
//
// This is the run-time half of deoptimisation. It also makes the result of a return and the
// operands of an operation. Each value is built once, when it is first asked for, so two variables
// that shared an object in the program share one afterwards.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "frame_eval/deopt/deopt_value.h"
#include "frame_eval/guards/inputs.h"
#include "frame_eval/objects/heap/unboxed_heap.h"
#include "runtime/memory/buffers.h"

namespace stillframe {

// The contents of an inlined frame that is about to become a real one. If `function` is null, the
// frame has returned already, and its only slot is the result.
struct LiveFrame {
  PyRef function;
  int position = 0;
  ResultUse use = ResultUse::kPush;
  std::vector<PyRef> slots;
  // A generic form may have made the real frame already. It has the locals, and `slots` the stack.
  std::optional<cpython::Frame> pushed = {};

  // The function must have a parameter.
  PyRef FirstArgument() const {
    PyObject* first = pushed.has_value() ? pushed->locals()[0] : slots[0].get();
    return PyRef::Borrow(first != nullptr && PyCell_Check(first) ? PyCell_GET(first) : first);
  }
};

PyObject* MakePythonScalar(DType dtype, int64_t slot);

// Each method sets a Python error if it fails.
class Materializer {
 public:
  Materializer(const SnapshotPlan& plan, const LoadedInputs& inputs, const int64_t* outputs,
               KeptObjects& kept, heap::UnboxedHeap* heap)
      : plan_(plan),
        inputs_(inputs),
        outputs_(outputs),
        kept_(kept),
        heap_(heap),
        made_(plan.deopt_values.size(), nullptr) {
    owned_.Reserve(plan.deopt_values.size());
  }

  // Returns a borrowed reference to the value with that index. It is null if the value is empty, or
  // if building it or an earlier value has failed.
  PyObject* Get(int number) {
    const DeoptValue& deopt_value = plan_.deopt_values[number];
    if (deopt_value.form == Form::kInput) return inputs_.objects[deopt_value.index];
    if (HasNoValue(deopt_value.form) || deopt_value.form == Form::kConstant)
      return deopt_value.object.get();
    return made_[number] != nullptr || failed_ ? made_[number] : MakeOnce(number);
  }
  // Whether the value is a local that still has what it had on entry.
  bool IsUntouched(int number) const {
    const DeoptValue& deopt_value = plan_.deopt_values[number];
    return deopt_value.form == Form::kUnion
               ? IsUntouched(deopt_value.items[outputs_[deopt_value.index]])
               : deopt_value.form == Form::kUntouched;
  }
  bool failed() const { return failed_; }
  // The sum of the reference counts of what it has made, apart from ints, which may be shared.
  int64_t CountReferences() const;

  // Makes the assignments that compiled code has deferred.
  bool CarryOutWrites();
  LiveFrame MakeFrame(const SnapshotPlan::Frame& planned);

 private:
  PyObject* MakeOnce(int number);
  PyObject* Keep(int number, PyObject* made);
  PyObject* Make(const DeoptValue& deopt_value);
  PyObject* MakeArray(const DeoptValue& deopt_value);
  PyObject* MakeIterator(const DeoptValue& deopt_value, std::span<PyObject* const> items);
  PyObject* FindOriginal(const DeoptValue& deopt_value) const;
  int64_t Integer(int value_number);

  const SnapshotPlan& plan_;
  const LoadedInputs& inputs_;
  const int64_t* outputs_;
  KeptObjects& kept_;
  heap::UnboxedHeap* heap_;  // Null if the run has none.
  absl::FixedArray<PyObject*, 32> made_;
  References<32> owned_;
  bool failed_ = false;
};

}  // namespace stillframe
