// Implements the part of `RegionRun` that serves the calls between a region's functions.
//
// Where it can, compiled code makes those calls directly, and all functions share the run; see
// runtime/direct_calls.h. Otherwise each call is made here, under a nested run. If a call takes any
// exit but a return, each caller must leave too, and adds its frames to `unwound` on the way out.
#include <ranges>

#include "frame_eval/cpython/frame.h"
#include "frame_eval/dispatch/region_run.h"
#include "frame_eval/guards/revalidation.h"
#include "frame_eval/hook/stack_guard.h"
#include "frame_eval/objects/operations/direct_calls.h"
#include "runtime/platform/headroom.h"
#include "runtime/tuning.h"

namespace stillframe {

using objects::kFailed;
using objects::Operation;

RegionRun::RegionRun(RegionRun* caller)
    : RegionRun(caller->variant_, caller->real_frame_, caller->frame_, caller->loaded_,
                {caller->warning_errors, caller->stopping_errors}, caller) {
  strategy = caller->strategy;
  supervisor = caller->supervisor;
  account = caller->account;
}

int64_t* RegionRun::OpenDirectCalls() {
  constexpr size_t kWords = sizeof(runtime::DirectCalls) / sizeof(int64_t);
  direct_memory_.resize(kWords);
  direct_memory_.insert(direct_memory_.end(), inputs_.slots.begin(), inputs_.slots.end());
  calls_ = new (direct_memory_.data())
      runtime::DirectCalls{.fuel = tuning::kWorkBetweenPolls,
                           .most_depth = cpython::RecursionLeft(thread_),
                           .stack_limit = StackLimitForCalls(),
                           .host_state = host_state};
  return direct_memory_.data() + kWords;
}

int64_t RegionRun::depth() const { return calls_ != nullptr ? calls_->depth : depth_; }

void RegionRun::CountDirectCalls() {
  if (calls_ != nullptr) supervisor->CountRecursiveCalls(std::exchange(calls_->count, 0));
}

void RegionRun::AddRootsOfCallers(std::vector<int64_t>& roots) const {
  for (const runtime::CallerRoots* caller = calls_->roots; caller != nullptr;
       caller = caller->outer)
    roots.insert(roots.end(), caller->objects(), caller->objects() + caller->count);
}

int64_t RegionRun::CheckCall(const Operation& operation) {
  const int most_depth = cpython::RecursionLeft(thread_);
  if (most_depth <= depth() + operation.frames) return kFailed;
  lacks_stack_ = StackBytesLeft() == 0 || IsShortOfStack();
  if (calls_ != nullptr) {
    calls_->most_depth = most_depth;
    // These frames are far smaller than those that leaving the region would make.
    if (const uintptr_t limit = StackLimitForCalls(); limit < calls_->stack_limit) {
      calls_->stack_limit = limit;
      lacks_stack_ |= !runtime::HasHeadroom((depth() * tuning::kBytesOfFrameOnLeaving) +
                                            tuning::kHeadroomForProgram);
    }
    if (!must_finish && !runtime::HasReserve()) return kFailed;
  }
  CountDirectCalls();
  if (lacks_stack_ || !supervisor->MayRecurse()) return kFailed;
  if (!cpython::IsInterrupted(thread_)) return 0;
  ForgetGenerator();
  exception = LetOthersRun(thread_);
  return exception || !AreInputsCurrent(plan_, inputs_) ? kFailed : 0;
}

int64_t RegionRun::CallFunction(const Operation& operation, int64_t* slots) {
  if (operation.calls_root) supervisor->CountRecursiveCalls(1);
  const auto call = [&] {
    return AbandonIfOutOfMemory([&] {
      return calls_ != nullptr ? CallInThisRun(operation, slots)
                               : CallInNestedRun(operation, slots);
    });
  };
  if (StackBytesLeft() >= tuning::kStackForCall) return call();
  int64_t work = kFailed;
  const uintptr_t limit = calls_ != nullptr ? calls_->stack_limit : 0;
  CallOnNewStack([&] {
    if (calls_ != nullptr) calls_->stack_limit = StackLimitForCalls();
    work = call();
    return nullptr;
  });
  if (calls_ != nullptr) calls_->stack_limit = limit;
  if (PyErr_Occurred() != nullptr) exception = TakeException();
  return work;
}

bool RegionRun::PassArguments(const Operation& operation, const int64_t* slots, RegionRun& callee) {
  callee.outputs_[runtime::kSlotOfFunction] = operation.function;
  for (int i = 0; i < std::ssize(operation.operands.values); ++i) {
    int64_t& argument = callee.outputs_[runtime::kSlotOfArguments + i] = slots[i];
    // A nested run knows nothing of this run's unboxed objects.
    if (&callee == this || operation.operands.deopt_values[i].form != Form::kObject) continue;
    PyRef unused;
    argument = std::bit_cast<int64_t>(Operand(operation, i, slots, unused));
    if (argument == 0) return false;
  }
  return true;
}

int64_t RegionRun::CallInThisRun(const Operation& operation, int64_t* slots) {
  if (calls_->fuel < 0) {
    CountWork(tuning::kWorkBetweenPolls);
    calls_->fuel = tuning::kWorkBetweenPolls;
    std::vector<int64_t> roots;
    for (const DeoptValue& value : operation.operands.deopt_values) {
      if (value.form == Form::kObject) roots.push_back(slots[value.index]);
    }
    CollectGarbage(roots);
  }
  PassArguments(operation, slots, *this);
  calls_->depth += operation.frames;
  const auto [exit, work] = variant_.code->function()(this, input_slots_, outputs_.data());
  calls_->depth -= operation.frames;
  calls_->fuel = tuning::kWorkBetweenPolls - work;
  TakeGil();
  const int64_t more = TakeResult(operation, *this, variant_.exits[exit], slots);
  calls_->fuel -= std::max<int64_t>(more, 0);
  return more == kFailed ? kFailed : 0;
}

int64_t RegionRun::CallInNestedRun(const Operation& operation, int64_t* slots) {
  RegionRun callee(this);
  callee.depth_ = depth_ + operation.frames;
  if (!PassArguments(operation, slots, callee)) return Abandon();
  PrepareForCall();
  VariantExit& exit = callee.RunWith(input_slots_);
  TakeWarnings(callee);
  work_ += callee.work_ + tuning::kWorkOfRecursiveCall;
  further_events_ += callee.host_events();
  if (exit.kind != ir::ExitKind::kReturn) {
    unwound = std::move(callee.unwound);
    inner_exit = callee.inner_exit;
    unexpected = std::move(callee.unexpected);
    met_hoisted_container = callee.met_hoisted_container;
    meets_finalizer = callee.meets_finalizer;
    needs_new_run = callee.needs_new_run;
    lacks_stack_ = callee.lacks_stack_;
    exception = std::move(callee.exception);
  }
  return TakeResult(operation, callee, exit, slots);
}

int64_t RegionRun::FinishCall(int64_t number, int64_t exit, int64_t* slots) {
  TakeGil();
  has_performed_ = true;
  ++operations_;
  return AbandonIfOutOfMemory(
      [&] { return TakeResult(variant_.operations[number], *this, variant_.exits[exit], slots); });
}

int64_t RegionRun::TakeResult(const Operation& operation, RegionRun& callee, VariantExit& exit,
                              int64_t* slots) {
  if (exit.kind != ir::ExitKind::kReturn) return Unwind(callee, exit);
  const SnapshotPlan& plan = variant_.snapshots[exit.snapshot];
  const DeoptValue& value = plan.deopt_values[plan.values[0]];
  if (objects::IsSimpleResult(operation, value) &&
      (&callee == this || value.form != Form::kObject)) {
    std::copy_n(callee.outputs_.data(), value.form == Form::kConstant ? 0 : SlotsOf(value.dtype),
                slots);
    return 0;
  }
  const int64_t bytes_before = kept_bytes_;
  Materializer made = callee.Materialize(exit);
  PyObject* result = made.Get(plan.values[0]);
  if (result == nullptr) return Abandon();
  if (Py_REFCNT(result) <= 2) CountKeptBytes(result);
  if (Deliver(operation, result, slots) != kFailed)
    return (kept_bytes_ - bytes_before) * tuning::kWorkOfKeptByte;
  unwound.push_back({.slots = {PyRef::Borrow(result)}});
  return kFailed;
}

int64_t RegionRun::Unwind(RegionRun& callee, VariantExit& exit) {
  callee.KeepBorrowed(variant_.snapshots[exit.snapshot], callee.outputs_.data());
  Materializer made = callee.Materialize(exit);
  for (const SnapshotPlan::Frame& planned :
       std::views::reverse(variant_.snapshots[exit.snapshot].frames))
    unwound.push_back(made.MakeFrame(planned));
  if (inner_exit == nullptr) inner_exit = &exit;
  return made.failed() ? Abandon() : kFailed;
}

// Unlike other operations, a call cannot be repeated by the interpreter.
int64_t RegionRun::AbandonIfOutOfMemory(absl::FunctionRef<int64_t()> work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    runtime::ReleaseReserve();
    PyErr_NoMemory();
    return Abandon();
  }
}

int64_t RegionRun::Abandon() {
  exception = TakeException();
  unwound.clear();
  return kFailed;
}

}  // namespace stillframe
