// Carries out the operations on objects for one run of a region.
//
// Compiled code calls in here for each `Operation` that no fast path has handled, and the runtime
// follows its definition (see definition.h). It provides what all definitions need: their operands,
// the checks on their results and on what they release, and a reference to each object that the run
// obtains, so that compiled code need not count references.
#pragma once

#include <span>

#include "frame_eval/deopt/materialize.h"
#include "frame_eval/guards/lifetimes.h"
#include "frame_eval/objects/operations/draws.h"
#include "frame_eval/objects/operations/exposed_objects.h"
#include "frame_eval/objects/operations/growing_strings.h"
#include "frame_eval/objects/operations/heap_plan.h"
#include "frame_eval/objects/operations/operation.h"
#include "frame_eval/objects/operations/repeated_calls.h"
#include "frame_eval/objects/operations/unboxed_calls.h"
#include "runtime/call_context.h"
#include "runtime/tuning.h"

namespace stillframe::objects {

struct Definition;

inline constexpr int64_t kFailed = -1;

// The memory that an array keeps alive, which is that of its base if it is a view.
int64_t BytesHeldBy(PyObject* array);
// Whether the value can be made a real object without running Python's garbage collector.
bool BoxesWithoutGc(const DeoptValue& deopt_value, const int64_t* slots);

class ObjectRuntime : public runtime::CallContext {
 public:
  // `caller` is the run that has called this one; see dispatch/function_calls.cc.
  ObjectRuntime(const InputPlan& plan, const LoadedInputs& inputs, const FrameView& frame,
                ObjectRuntime* caller)
      : plan_(plan),
        inputs_(inputs),
        frame_(frame),
        caller_(caller),
        root_(caller != nullptr ? caller->root_ : this) {}
  ~ObjectRuntime() override;

  // These say why an operation has failed. None is set if the reason is just that Python would
  // raise or run the user's code.

  // The operation's result, if that is not of the class that the code was compiled for.
  PyRef unexpected;
  // The operation met a list or a dict whose contents the region has hoisted.
  bool met_hoisted_container = false;
  // The operation would have released the last reference to an object with a finaliser.
  bool meets_finalizer = false;
  // The region leaves after a library call, in order to release the results of earlier ones or
  // because of NumPy's new error state.
  bool needs_new_run = false;
  // The exception to raise where the region leaves.
  PyRef exception;

  // The rest of the public methods are for the definitions of operations.

  // Returns an operand as a real object, or null if memory ran out. The reference is borrowed from
  // `made` or from something that outlives the operation.
  PyObject* Operand(const Operation& operation, int index, const int64_t* slots, PyRef& made);
  // `number` is an index of `Operation::operands.deopt_values`. It may throw `std::bad_alloc`.
  heap::TaggedValue TaggedValueOf(const Operation& operation, int number, const int64_t* slots);

  // Whether a result passes the operation's guard.
  bool IsExpected(const Operation& operation, PyObject* result) const;
  bool IsExpected(const Operation& operation, heap::TaggedValue tagged_value) const;
  // These check a result against that guard and unbox it into `slots`. They return 0 or `kFailed`.
  int64_t Deliver(const Operation& operation, PyObject* result, int64_t* slots);
  int64_t Deliver(const Operation& operation, heap::TaggedValue tagged_value, int64_t* slots);
  std::optional<int64_t> Deliver(const Operation& operation, const UnboxedResult& result,
                                 int64_t* slots) {
    return result.has_value() ? std::optional(Deliver(operation, *result, slots)) : std::nullopt;
  }
  // Drops any Python error, and returns `kFailed`.
  int64_t Fail();

  // Whether a real list or dict may be read or changed without invalidating a hoisted value or
  // missing a deferred assignment. `name` narrows the access to one variable.
  bool Permits(PyObject* container, bool changes, PyObject* name = nullptr);
  // See `MeetsNeed`.
  bool Meets(Need need, PyObject* object, std::span<PyObject* const> rest = {});
  // These store a value or an operand in place of another reference. They return 0 or `kFailed`.
  int64_t Overwrite(PyObject*& place, PyObject* value);
  int64_t Overwrite(const Operation& operation, int index, const int64_t* slots, PyObject*& place);

  // This group is in releases.cc. `MayRelease` tells whether dropping one reference to the object
  // is sure to run no finaliser.
  bool MayRelease(PyObject* object) {
    return object == nullptr || IsAtom(object) || MayReleaseAll({&object, 1});
  }
  bool MayReleaseAll(std::span<PyObject* const> objects);
  // Takes over a reference that an operation has removed from a container or a variable.
  void Discard(PyRef object);
  int64_t Drop(const Operation& operation, const int64_t* slots);
  // Must be called for a value that is reached through a module, since the search for finalisers
  // does not enter modules.
  void NoteGlobal(PyObject* value) {
    if (value != nullptr && !IsAtom(value) && !IsPlainArray(value))
      SetFinalizers(Finalizers::kPossible);
  }

  // Adds the size of a new object to `kept_bytes_`, which `KeepsTooMuch` tests.
  void CountKeptBytes(PyObject* fresh);
  // Writes words of the inline cache of the operation's fast path.
  void FillCache(const Operation& operation, InlineCacheWord first, std::span<const int64_t> words,
                 bool outlasts_run);
  // The first moves the items of a list to an empty one, and the second moves the latest back.
  void Hide(PyObject* list, PyObject* empty);
  void Reveal();

  heap::UnboxedHeap& heap() { return *heap_; }
  KeptObjects& kept() { return kept_; }
  GrowingStrings& growing_strings() { return growing_strings_; }

 protected:
  // Takes the operands from `slots`, and puts the result there. Returns the work done, or
  // `kFailed`.
  int64_t Execute(const Operation& operation, int64_t* slots);

  // These two are in unboxed_operands.cc. The second collects garbage at a poll.
  void OpenHeap(const HeapPlan& plan);
  void CollectHeap(absl::Span<const int64_t> roots);
  // Takes a reference to each real object in the snapshot; see borrowed_results.h.
  void KeepBorrowed(const SnapshotPlan& snapshot, const int64_t* slots);
  // These two are in releases.cc. An array is kept while compiled code refers to its buffer.
  void KeepArray(PyRef array);
  void ReleaseUnusedArrays();
  // Must precede a call under a run of its own. The callee's trial releases have to discount the
  // references that this run keeps.
  void PrepareForCall() {
    ReleaseUnusedArrays();
    buffers.FreeLargeIdle();
    if (root_->trial_ != nullptr) DiscountKeptObjects();
  }

  // Releases all that the run keeps, and keeps `next_exposed_` instead. Unknown code is about to
  // run, so it also forgets what it has found out about the program's objects.
  void Expose();
  bool has_exposed() const { return has_exposed_; }

  // Whether the run keeps so much alive that the region should leave in order to release it. The
  // limits are higher if leaving would lose the loop's work.
  bool KeepsTooMuch(bool keeps_work) const;
  // If it fails after the call, the caller must carry on with `unexpected` or `exception`, since
  // the call has had its effects. An operation that `is_repeated` is exempt.
  int64_t CallLibrary(const Operation& operation, int64_t* slots);
  // Drops the cached random generator. It must be called whenever other threads may have run.
  void ForgetGenerator() { generator_ = {}; }
  // Puts back the items of every list that a `kHide` has emptied.
  void RevealAll() {
    while (!hidden_.empty()) Reveal();
  }

  const InputPlan& plan_;
  const LoadedInputs& inputs_;
  const FrameView& frame_;
  KeptObjects kept_;
  ExposedObjects exposed_;
  ExposedObjects next_exposed_;
  int64_t real_operations_ = 0;  // How many operations have been carried out on real objects.
  int64_t cost_of_drops_ = 0;    // In nanoseconds, since the last generic form.
  int64_t kept_bytes_ = 0;
  std::unique_ptr<heap::UnboxedHeap> heap_;  // Null unless the region has a `HeapPlan`.

 private:
  // Whether the run can reach an object with a finaliser.
  enum class Finalizers : uint8_t { kUnknown, kNone, kPossible };

  // This group is in releases.cc.
  TrialRelease& Trial();
  void DiscountKeptObjects();
  void ChargeForTrial(int64_t cost);
  void SearchForFinalizers();
  void SetFinalizers(Finalizers known);

  // Returns nothing if the operation has to be done on real objects.
  std::optional<int64_t> TryOnUnboxed(const Definition& definition, const Operation& operation,
                                      int64_t* slots);
  // Returns the real object for a handle, or null with an error set if memory ran out.
  PyObject* Real(PyObject* handle) { return heap_ != nullptr ? heap_->Escape(handle) : handle; }
  [[gnu::noinline]] PyObject* MakeOperand(const Operation& operation, int index,
                                          const int64_t* slots, PyRef& made);
  PyRef MakeObject(const Operation& operation, int number, const int64_t* slots);
  heap::TaggedValue MakeTaggedValue(const Operation& operation, int number, const int64_t* slots);
  void KeepInfinity(PyObject* number);
  bool MayHaveOriginal(const DeoptValue& deopt_value, const int64_t* slots) const;
  bool TryToDraw(const Operation& operation, int64_t* slots, PyRef& array);
  void SwapItems(PyObject* first, PyObject* second);

  // The built-ins, followed by the storage behind `InputPlan::accesses`. It is filled on first use.
  absl::InlinedVector<const void*, 4> namespaces_;
  KeptObjects arrays_;  // See `KeepArray`.
  size_t most_arrays_ = tuning::kArraysBetweenReleases;
  const HeapPlan* heap_plan_ = nullptr;
  ObjectRuntime* caller_;
  ObjectRuntime* root_;
  bool has_exposed_ = false;
  size_t discounted_ = 0;  // How many objects of `kept_` the trial has discounted.
  // All the runs of a recursion use the root's copies of these three.
  std::unique_ptr<TrialRelease> trial_;
  int64_t cost_of_trials_ = 0;
  Finalizers finalizers_ = Finalizers::kUnknown;
  GrowingStrings growing_strings_;
  RandomGenerator generator_;
  std::unique_ptr<RepeatedCalls> repeated_calls_;
  // Each list that a `kHide` has emptied, paired with the list that now has its items.
  std::vector<std::pair<PyObject*, PyObject*>> hidden_;
};

}  // namespace stillframe::objects
