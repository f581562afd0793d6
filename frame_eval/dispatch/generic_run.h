// Carries out one generic form for a running region; see objects/operations/generic_form.h.
//
// 1. It declines, with no effect, unless the instruction would behave as it does after an exit.
// 2. It writes the locals to the real frame, and pushes a real frame for each inlined call.
// 3. The run releases whatever the frames no longer have, so that nothing outlives its last use.
// 4. Our interpreter runs the instruction, which may run any Python code.
// 5. It checks that all the region has assumed still holds: its inputs, the locals, the classes of
//    the objects in the frames, NumPy's error state, and that no debugger has started.
// 6. If so, it pops the frames and delivers the results. Otherwise it completes the frames with
//    their stacks, and the region leaves. The activation then goes on in those very frames.
#pragma once

#include "frame_eval/dispatch/generic_plan.h"
#include "frame_eval/dispatch/region_run.h"

namespace stillframe {

class GenericRun final : private interpreter::Interpreter {
 public:
  GenericRun(RegionRun& run, const objects::Operation& operation, int64_t* slots);

  // Returns false if the region has to leave.
  bool Run();

 private:
  // What has become of the instruction and of the frames.
  enum class Outcome : uint8_t { kDeclined, kStays, kUnwinds, kLeaves };

  using Value = GenericPlan::Value;

  const Value& CaseOf(const Value& value) const {
    return value.kind == Value::Kind::kUnion ? plan_.cases[value.first_case + slots_[value.index]]
                                             : value;
  }
  // These return null for an empty slot, and also set `has_failed_` if memory runs out. The first
  // gives a borrowed reference, and is not for numbers.
  PyObject* Find(const Value& value);
  PyObject* Make(const Value& value);
  PyObject* Materialize(int number);

  // These work on the frame at that depth. The first goes on to all those inside it.
  Outcome RunIn(cpython::Frame real, size_t depth);
  void WriteLocals(cpython::Frame real, const GenericPlan::Frame& planned);
  void CompleteFrame(cpython::Frame real, size_t depth);
  void Catch(cpython::Frame real, size_t depth);

  // Returns false if the instruction must be declined.
  bool LoadOperands();
  Outcome RunInstruction();
  bool AreAssumptionsValid(const Revalidation::Before& before);
  void Deliver(int slot, PyObject* object);

  void BeforeCall(PyObject* callable) override;
  void AfterCall() override;

  RegionRun& run_;
  const SnapshotPlan& snapshot_;
  const objects::GenericForm& form_;
  const GenericPlan& plan_;
  int64_t* slots_;
  std::unique_ptr<Materializer> made_;  // Most generic forms need none.
  bool has_failed_ = false;
  // The frames from the outermost, and what their locals were before the instruction.
  absl::InlinedVector<cpython::Frame, 8> frames_;
  absl::FixedArray<PyObject*, 64> locals_;
  size_t local_count_ = 0;
  interpreter::Result result_ = interpreter::Result::kDone;
  PyRef raised_;
};

}  // namespace stillframe
