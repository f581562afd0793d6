// Implements the part of `ObjectRuntime` that releases real objects.
//
// An operation fails, with no effect, if it would remove the last reference to an object with a
// finaliser; see guards/lifetimes.h. Trial deletion finds that out. A run that spends long on
// trials searches all that it can reach for a finaliser, and skips further trials if there is none.
#include <algorithm>
#include <bit>
#include <cmath>

#include "frame_eval/objects/operations/object_runtime.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::objects {

// Tells the trial about the references that the run keeps, which the program itself would not have.
void ObjectRuntime::DiscountKeptObjects() {
  if (heap_ != nullptr) heap_->FlushBorrowedReferences();
  for (; discounted_ < kept_.size(); ++discounted_)
    Trial().Release(kept_[discounted_].get(), [](PyObject*) { return 0; });
}

TrialRelease& ObjectRuntime::Trial() {
  if (root_->trial_ != nullptr) return *root_->trial_;
  root_->trial_ = std::make_unique<TrialRelease>();
  TrialRelease& trial = *root_->trial_;
  // The trial starts afresh after each generic form, so it could search the same objects each time.
  if (root_->has_exposed_) trial.visits_for_any = tuning::kMostVisitsAfterGenericForm;
  const auto release = [&](PyObject* object) {
    trial.Release(object, [](PyObject*) { return 0; });
  };
  // Once unknown code has run, `exposed_` stands for the references of the frame.
  for (int slot = 0; root_->has_exposed_ && slot < frame_.locals.size(); ++slot)
    release(frame_[slot]);
  for (const Reference& reference :
       std::span(plan_.references).first(root_->has_exposed_ ? 0 : plan_.released_count)) {
    trial.ignores_generators |= reference.has_inlined_generators;
    release(reference.slot >= 0 ? frame_[reference.slot] : inputs_.objects[reference.input]);
  }
  std::ranges::for_each(inputs_.objects.all(), release);
  trial.ignores_generators = false;
  for (ObjectRuntime* run = caller_; run != nullptr; run = run->caller_) run->DiscountKeptObjects();
  return trial;
}

void ObjectRuntime::SearchForFinalizers() {
  std::vector<PyObject*> roots(inputs_.objects.all().begin(), inputs_.objects.all().end());
  for (const ObjectRuntime* run = this; run != nullptr; run = run->caller_)
    std::ranges::copy(Borrowed(run->kept_), std::back_inserter(roots));
  root_->exposed_.AppendTo(roots);
  int64_t visits_left = root_->cost_of_trials_;
  if (!MayReachFinalizer(std::move(roots), visits_left)) SetFinalizers(Finalizers::kNone);
}

void ObjectRuntime::SetFinalizers(Finalizers known) {
  root_->finalizers_ = known;
  if (heap_ != nullptr) heap_->state().may_release_anything = known == Finalizers::kNone ? 1 : 0;
}

// The search for finalisers is tried again each time that the total cost of trials quadruples.
void ObjectRuntime::ChargeForTrial(int64_t cost) {
  const int64_t before = std::exchange(root_->cost_of_trials_, root_->cost_of_trials_ + cost);
  const auto stage = [](int64_t total) {
    return (std::bit_width(static_cast<uint64_t>(total / tuning::kTrialTimeBeforeSearch)) + 1) / 2;
  };
  if (stage(before + cost) > stage(before) && root_->finalizers_ == Finalizers::kUnknown)
    SearchForFinalizers();
}

bool ObjectRuntime::MayReleaseAll(std::span<PyObject* const> objects) {
  if (root_->finalizers_ == Finalizers::kNone || std::ranges::all_of(objects, IsPlainArray))
    return true;
  if (std::ranges::all_of(objects, IsSmallAndInert)) {
    ChargeForTrial(tuning::kTimeOfReleaseCheck * std::ssize(objects));
    return true;
  }
  const int64_t cost_before = root_->trial_ != nullptr ? root_->trial_->cost() : 0;
  DiscountKeptObjects();
  TrialRelease& trial = Trial();
  const auto count_in_arrays = [this](PyObject* object) {
    return PyArray_CheckExact(object) ? std::ranges::count(arrays_, object, &PyRef::get) : 0;
  };
  for (PyObject* object : objects) trial.Release(object, count_in_arrays);
  meets_finalizer = trial.may_run_code();
  if (meets_finalizer) return false;
  for (PyObject* object : objects) trial.Confirm(object);
  ChargeForTrial(tuning::kTimeOfTrialDeletion + trial.cost() - cost_before);
  return true;
}

void ObjectRuntime::Expose() {
  has_exposed_ = true;
  std::swap(exposed_, next_exposed_);
  if (heap_ != nullptr) heap_->PrepareToReleaseAll();
  next_exposed_.Clear();
  // Compiled code may still hold the bits of the last infinity that it has loaded.
  PyRef infinity;
  for (; !kept_.empty(); kept_.pop_back()) {
    PyObject* object = kept_.back().get();
    if (object == nullptr) continue;
    if (PyArray_CheckExact(object)) {
      arrays_.push_back(std::move(kept_.back()));
    } else if (!infinity && PyFloat_CheckExact(object) && std::isinf(PyFloat_AS_DOUBLE(object))) {
      infinity = std::move(kept_.back());
    }
  }
  if (infinity) kept_.push_back(std::move(infinity));
  if (!arrays_.empty()) ReleaseUnusedArrays();
  kept_bytes_ = cost_of_trials_ = 0;
  trial_.reset();
  discounted_ = 0;
  if (finalizers_ != Finalizers::kUnknown) SetFinalizers(Finalizers::kUnknown);
  if (!namespaces_.empty()) namespaces_.clear();
  if (generator_.owner) ForgetGenerator();
}

int64_t ObjectRuntime::Drop(const Operation& operation, const int64_t* slots) {
  const auto [form, place] = operation.places[0];
  auto* object =
      form == Form::kInput ? inputs_.objects[place] : std::bit_cast<PyObject*>(slots[place]);
  if (object != nullptr && heap::IsUnboxed(object))
    object = reinterpret_cast<heap::UnboxedObject*>(object)->real;
  if (object == nullptr || IsAtom(object) || !exposed_.Move(object, kept_) ||
      IsPlainArray(object) || IsSmallAndInert(object))
    return 0;
  const int64_t cost_before = root_->trial_ != nullptr ? root_->trial_->cost() : 0;
  DiscountKeptObjects();
  meets_finalizer = Trial().may_run_code();
  cost_of_drops_ += Trial().cost() - cost_before;
  return meets_finalizer ? kFailed : 0;
}

// A last reference is kept and not released, because the trial assumes that the object lives on and
// compiled code may still have its address.
void ObjectRuntime::Discard(PyRef object) {
  if (!object || Py_REFCNT(object.get()) > 1 || IsAtom(object.get())) return;
  if (PyArray_CheckExact(object.get())) return KeepArray(std::move(object));
  kept_bytes_ += BytesOwnedBy(object.get());
  kept_.push_back(std::move(object));
}

void ObjectRuntime::KeepArray(PyRef array) {
  if (arrays_.size() >= most_arrays_ || BytesHeldBy(array.get()) >= tuning::kBytesToReleaseAtOnce)
    ReleaseUnusedArrays();
  arrays_.push_back(std::move(array));
}

void ObjectRuntime::ReleaseUnusedArrays() {
  const auto is_unused = [this](const PyRef& array) { return !buffers.IsInUse(array.get()); };
  arrays_.erase(std::remove_if(arrays_.begin(), arrays_.end(), is_unused), arrays_.end());
  most_arrays_ = arrays_.size() + tuning::kArraysBetweenReleases;
}

ObjectRuntime::~ObjectRuntime() {
  if (caller_ == nullptr || root_->trial_ == nullptr) return;
  for (size_t i = 0; i < discounted_; ++i) root_->trial_->Confirm(kept_[i].get());
}

}  // namespace stillframe::objects
