// Carries out the generic forms of a running region; see objects/operations/generic_form.h.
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

#include "frame_eval/deopt/materialize.h"
#include "frame_eval/dispatch/generic_plan.h"
#include "frame_eval/interpreter/interpreter.h"

namespace stillframe {

class RegionRun;

class GenericRun {
 public:
  explicit GenericRun(RegionRun& run) : run_(run) {}

  // Returns false if the region has to leave.
  bool Run(const objects::Operation& operation, int64_t* slots);
  // How often that has returned true.
  int64_t completed() const { return completed_; }

 private:
  // What has become of the instruction and of the frames.
  enum class Outcome : uint8_t { kDeclined, kStays, kUnwinds, kLeaves };
  using Value = GenericPlan::Value;
  class Stepper;

  const Value& CaseOf(const Value& value) const {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): each value is a part of the plan.
    if (value.kind != Value::Kind::kUnion) return value;
    return plan_->cases[value.first_case + slots_[value.index]];
  }
  // These return null for an empty slot, and also set `has_failed_` if memory runs out. The second
  // gives a new reference, and is the only one for numbers.
  PyObject* Find(const Value& value);
  PyObject* Make(const Value& value);
  PyObject* MakeNumber(const Value& value);
  PyObject* Materialize(int number);

  // These work on the frame at that depth. The first two go on to all those inside it.
  Outcome RunIn(cpython::Frame real, size_t depth);
  Outcome RunInCallee(cpython::Frame caller, size_t depth);
  void WriteLocals(cpython::Frame real, const GenericPlan::Frame& planned);
  bool HasSameLocals(size_t depth);
  Outcome Unwind(cpython::Frame real, size_t depth);
  void CompleteFrame(cpython::Frame real, size_t depth);

  // Returns false if the instruction must be declined.
  bool LoadOperands();
  Outcome RunInstruction(cpython::Frame real);
  // These two replace the operands on the stack. The first is the quicker, and is for most calls.
  void Call(const cpython::Instruction& instruction);
  void Step(cpython::Frame real);
  bool AreAssumptionsValid();
  void Deliver(int slot, PyObject* object);
  void ClearStack();

  RegionRun& run_;
  int64_t completed_ = 0;
  // The rest are for the generic form in hand. The vectors only grow, so that they are seldom
  // sized.
  const SnapshotPlan* snapshot_ = nullptr;
  const objects::GenericForm* form_ = nullptr;
  const GenericPlan* plan_ = nullptr;
  int64_t* slots_ = nullptr;
  std::unique_ptr<Materializer> made_;  // Most generic forms need none.
  int64_t references_to_made_ = 0;      // Just before the instruction.
  bool has_failed_ = false;
  std::vector<cpython::Frame> frames_;
  std::vector<uintptr_t> memory_;  // See `Revalidation`.
  // The part of the innermost frame's stack that the instruction works with. It owns its values.
  // They begin at index 1, since a callee may use the place before its arguments.
  std::vector<PyObject*> stack_;
  size_t stack_size_ = 0;
  int position_ = 0;
  interpreter::Result result_ = interpreter::Result::kDone;
  PyRef raised_;
};

}  // namespace stillframe
