// Carries out the operations of one run of a region.
#pragma once

#include <span>

#include "frame_eval/exits/materialize.h"
#include "frame_eval/objects/draws.h"
#include "frame_eval/objects/native_calls.h"
#include "frame_eval/objects/native_plan.h"
#include "frame_eval/objects/operation.h"
#include "frame_eval/objects/repeated_calls.h"
#include "runtime/call_context.h"

namespace stillframe::objects {

inline constexpr int64_t kFailed = -1;

class Workspace : public runtime::CallContext {
 public:
  Workspace(const InputPlan& plan, const LoadedInputs& inputs) : plan_(plan), inputs_(inputs) {}

  // Why an operation has failed, if not because Python would raise or run the user's code.
  PyRef unexpected;        // Its result, which is of another class than was compiled for.
  bool disturbed = false;  // It met a list or a dict that the region has read on entry.
  PyRef exception;         // To be raised where the region leaves.

 protected:
  // Takes the operands from `slots`, and puts the result there. Returns the work done, or
  // `kFailed`.
  int64_t Carry(const Operation& operation, int64_t* slots);

  // natives.cc
  void OpenStore(const NativePlan& plan);
  // Without `may_run_code`, an object whose death could run any is kept, as clutter.
  void LetGoOfDead(absl::Span<const int64_t> roots, bool may_run_code);

  // Borrowed from `made` or from something that outlives the operation. Null if memory ran out.
  PyObject* Operand(const Operation& operation, int index, const int64_t* slots, PyRef& made);
  [[gnu::noinline]] PyObject* MakeOperand(const Operation& operation, int index,
                                          const int64_t* slots, PyRef& made);
  int64_t Deliver(const Operation& operation, PyObject* result, int64_t* slots);

  // Whether so much is kept that the region should leave, to let go of it.
  // It has more patience if that would lose its work.
  bool IsCluttered(bool keeps_work) const;
  // Its result if that is not as expected, or else `exception`, is for the caller to go on with.
  int64_t CallLibrary(const Operation& operation, int64_t* slots);
  // Other threads have had a turn.
  void ForgetGenerator() { generator_ = {}; }
  void RevealAll() {
    while (!hidden_.empty()) Reveal();
  }
  // Counts a new object towards that, in `kept_bytes_`.
  void Weigh(PyObject* fresh);

  const InputPlan& plan_;
  const LoadedInputs& inputs_;
  KeptObjects kept_;
  int64_t kept_bytes_ = 0;
  std::unique_ptr<store::Store> store_;  // If the region has a `NativePlan`.
  int64_t cost_of_operations_ = 0;       // Of those on real objects; see `Operation::cost`.

 private:
  // Null with an error set if memory ran out.
  PyObject* Real(PyObject* handle) { return store_ != nullptr ? store_->Escape(handle) : handle; }
  PyRef MakeObject(const Operation& operation, int number, const int64_t* slots);
  int64_t OnReal(const Operation& operation, int64_t* slots);
  int64_t Fail();
  void ChargeForKeeping(int64_t bytes);
  bool IsExpected(const Operation& operation, PyObject* result) const;
  bool Permits(PyObject* container, bool changes, PyObject* name = nullptr);
  int64_t Overwrite(const Operation& operation, int index, const int64_t* slots, PyObject*& place);
  void Discard(PyRef object);

  int64_t OnElement(const Operation& operation, PyObject* sequence, int64_t* slots);
  int64_t OnEntry(const Operation& operation, PyObject* dict, int64_t* slots);
  int64_t GetVariable(const Operation& operation, PyObject* owner, int64_t* slots);
  int64_t SetVariable(const Operation& operation, PyObject* owner, const int64_t* slots);
  int64_t SetInClass(const Operation& operation, PyObject* type, const int64_t* slots);
  bool TryToDraw(const Operation& operation, int64_t* slots, PyRef& array);
  int64_t RequireData(const Operation& operation, const int64_t* slots);
  int64_t Hide(const Operation& operation, PyObject* list, int64_t* slots);
  int64_t Reveal();
  int64_t Next(const Operation& operation, PyObject* iterator, int64_t* slots);
  int64_t Call(const Operation& operation, int64_t* slots);

  // natives.cc. These throw `std::bad_alloc`, and give nothing to decline.
  std::optional<int64_t> OnNative(const Operation& operation, int64_t* slots);
  std::optional<int64_t> OnNativeElement(const Operation& operation, store::Native* self,
                                         int64_t* slots);
  std::optional<int64_t> OnNativeAttribute(const Operation& operation, store::Native* self,
                                           int64_t* slots);
  NativeResult CallNatively(const Operation& operation, const int64_t* slots);
  NativeResult Take(const Operation& operation, const int64_t* slots);
  store::Cell CellOf(const Operation& operation, int number, const int64_t* slots);
  store::Cell MakeCell(const Operation& operation, int number, const int64_t* slots);
  bool IsExpected(const Operation& operation, store::Cell cell) const;
  int64_t Deliver(const Operation& operation, store::Cell cell, int64_t* slots);
  // For the operation's shortcut. Without a `place`, the owner lacks the attribute.
  void NoteRealAttribute(const Operation& operation, PyObject* owner, PyObject** place);
  void SwapItems(PyObject* first, PyObject* second);

  // The dicts behind `InputPlan::accesses`, once they are needed.
  absl::InlinedVector<const void*, 4> namespaces_;
  KeptObjects dying_;  // See `LetGoOfDead`.
  int64_t dying_bytes_ = 0;
  KeptObjects arrays_;  // Of library calls. They go as soon as compiled code has let go of them.
  RandomGenerator generator_;
  std::unique_ptr<RepeatedCalls> repeated_calls_;
  std::vector<std::pair<PyObject*, PyObject*>>
      hidden_;  // Each list, and the one that has its items.
};

}  // namespace stillframe::objects
