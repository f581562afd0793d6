// Carries out the operations of one run of a region.
#pragma once

#include <span>

#include "frame_eval/deopt/materialize.h"
#include "frame_eval/guards/lifetimes.h"
#include "frame_eval/objects/operations/draws.h"
#include "frame_eval/objects/operations/heap_plan.h"
#include "frame_eval/objects/operations/operation.h"
#include "frame_eval/objects/operations/repeated_calls.h"
#include "frame_eval/objects/operations/unboxed_calls.h"
#include "runtime/call_context.h"
#include "runtime/tuning.h"

namespace stillframe::objects {

inline constexpr int64_t kFailed = -1;

// The memory that an array keeps alive, which is that of its base if it is a view.
int64_t BytesHeldBy(PyObject* array);

class ObjectRuntime : public runtime::CallContext {
 public:
  // `caller` is the run that has called this one, in a recursion.
  ObjectRuntime(const InputPlan& plan, const LoadedInputs& inputs, const FrameView& frame,
                ObjectRuntime* caller)
      : plan_(plan),
        inputs_(inputs),
        frame_(frame),
        caller_(caller),
        root_(caller != nullptr ? caller->root_ : this) {}
  ~ObjectRuntime() override;

  // Why an operation has failed, if not because Python would raise or run the user's code.
  PyRef unexpected;              // Its result, which is of another class than was compiled for.
  bool disturbed = false;        // It met a list or a dict that the region has read on entry.
  bool meets_finalizer = false;  // It would have released the last reference to such an object.
  bool is_cluttered = false;     // It leaves to let go of the results of earlier calls.
  PyRef exception;               // To be raised where the region leaves.

 protected:
  // Takes the operands from `slots`, and puts the result there. Returns the work done, or
  // `kFailed`.
  int64_t Execute(const Operation& operation, int64_t* slots);

  // natives.cc
  void OpenHeap(const HeapPlan& plan);
  void LetGoOfDead(absl::Span<const int64_t> roots);
  // releases.cc. An array is kept for as long as compiled code refers to its buffer.
  void KeepArray(PyRef array);
  void ReleaseUnusedArrays();
  // Before a recursive call, whose releases have to see through what this run keeps.
  void PrepareForCall() {
    ReleaseUnusedArrays();
    buffers.FreeLargeIdle();
    if (root_->trial_ != nullptr) DiscountKeptObjects();
  }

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
  const FrameView& frame_;
  KeptObjects kept_;
  int64_t kept_bytes_ = 0;
  std::unique_ptr<heap::UnboxedHeap> heap_;  // If the region has a `HeapPlan`.
  int64_t cost_of_operations_ = 0;           // Of those on real objects; see `Operation::cost`.

 private:
  // Whether the run can come by an object with a finaliser.
  enum class Finalizers : uint8_t { kUnknown, kNone, kPossible };

  // releases.cc
  bool MayRelease(PyObject* object) {
    return object == nullptr || IsAtom(object) || MayReleaseAll({&object, 1});
  }
  bool MayReleaseAll(std::span<PyObject* const> objects);
  // Takes the reference that an operation has removed.
  void Discard(PyRef object);
  TrialRelease& Trial();
  void DiscountKeptObjects();
  void ChargeForTrial(int64_t cost);
  void SearchForFinalizers();
  void SetFinalizers(Finalizers known);
  // The search for finalisers does not enter modules.
  void NoteGlobal(PyObject* value) {
    if (value != nullptr && !IsAtom(value) && !IsPlainArray(value))
      SetFinalizers(Finalizers::kPossible);
  }

  // Null with an error set if memory ran out.
  PyObject* Real(PyObject* handle) { return heap_ != nullptr ? heap_->Escape(handle) : handle; }
  PyRef MakeObject(const Operation& operation, int number, const int64_t* slots);
  int64_t OnReal(const Operation& operation, int64_t* slots);
  int64_t Fail();
  void KeepSentinel(PyObject* number);
  bool MayHaveOriginal(const DeoptValue& deopt_value, const int64_t* slots) const;
  void ChargeForKeeping(int64_t bytes);
  bool IsExpected(const Operation& operation, PyObject* result) const;
  bool Permits(PyObject* container, bool changes, PyObject* name = nullptr);
  int64_t Overwrite(const Operation& operation, int index, const int64_t* slots, PyObject*& place);
  PyRef CallPlainly(const Operation& operation, std::span<PyObject* const> arguments);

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
  std::optional<int64_t> OnUnboxed(const Operation& operation, int64_t* slots);
  std::optional<int64_t> OnUnboxedElement(const Operation& operation, heap::UnboxedObject* self,
                                          int64_t* slots);
  std::optional<int64_t> OnUnboxedAttribute(const Operation& operation, heap::UnboxedObject* self,
                                            int64_t* slots);
  UnboxedResult CallOnUnboxed(const Operation& operation, const int64_t* slots);
  UnboxedResult Take(const Operation& operation, const int64_t* slots);
  heap::TaggedValue TaggedValueOf(const Operation& operation, int number, const int64_t* slots);
  heap::TaggedValue MakeTaggedValue(const Operation& operation, int number, const int64_t* slots);
  bool IsExpected(const Operation& operation, heap::TaggedValue tagged_value) const;
  int64_t Deliver(const Operation& operation, heap::TaggedValue tagged_value, int64_t* slots);
  // For the operation's shortcut. Without a `place`, the owner lacks the attribute.
  void NoteRealAttribute(const Operation& operation, PyObject* owner, PyObject** place);
  void SwapItems(PyObject* first, PyObject* second);

  // The dicts behind `InputPlan::accesses`, once they are needed.
  absl::InlinedVector<const void*, 4> namespaces_;
  KeptObjects arrays_;  // See `KeepArray`.
  size_t most_arrays_ = tuning::kArraysBetweenReleases;
  ObjectRuntime* caller_;
  ObjectRuntime* root_;
  size_t discounted_ = 0;  // How many of `kept_` the trial knows of.
  // These three serve all the runs of a recursion, and are those of the root.
  std::unique_ptr<TrialRelease> trial_;
  int64_t cost_of_trials_ = 0;
  Finalizers finalizers_ = Finalizers::kUnknown;
  RandomGenerator generator_;
  std::unique_ptr<RepeatedCalls> repeated_calls_;
  std::vector<std::pair<PyObject*, PyObject*>>
      hidden_;  // Each list, and the one that has its items.
};

}  // namespace stillframe::objects
