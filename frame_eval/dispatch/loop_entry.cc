#include "frame_eval/dispatch/loop_entry.h"

#include <algorithm>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/cpython/loop_trap.h"
#include "frame_eval/dispatch/accelerate.h"
#include "frame_eval/dispatch/activation.h"
#include "frame_eval/dispatch/run_frame.h"
#include "frame_eval/hook/pauses.h"
#include "frame_eval/hook/stack_guard.h"
#include "frame_eval/manager/recorder.h"
#include "frame_eval/tiering/loop_meter.h"

namespace stillframe {
namespace {

using cpython::Frame;
using Entry = StaticFunctionManager::Entry;

// One moment at which a trap has fired. It owns the frame's stack, and gives it back to CPython
// unless an activation has taken the frame over.
class Trapped {
 public:
  Trapped(Frame frame, int unit)
      : frame_(frame),
        entry_(StaticFunctionManager::Instance().EntryFor(frame.code())),
        position_(entry_.profile.bytecode.PositionOfUnit(unit)),
        stack_(frame.TakeStack()) {}
  Trapped(const Trapped&) = delete;
  Trapped& operator=(const Trapped&) = delete;
  ~Trapped() {
    if (stack_.has_value()) frame_.ContinueAt(bytecode()[position_], *stack_);
  }

  const cpython::Bytecode& bytecode() const { return entry_.profile.bytecode; }
  const CodeProfile& profile() const { return entry_.profile; }
  int head() const { return bytecode().LoopsAround(position_).back(); }
  bool can_enter() const {
    return stack_.has_value() && IsEnterable(frame_) && !MustRunInCPython() && !IsShortOfStack() &&
           !cpython::IsMonitored(frame_.code()) && cpython::RecursionLeft(frame_.thread()) > 1;
  }
  // It is null for a `while` loop.
  PyRef* iterator() {
    return stack_.has_value() ? Supervisor::IteratorAt(bytecode()[position_], *stack_) : nullptr;
  }

  // See `Activation::Adopt`. Returns false with an error set if CPython is to raise it.
  bool Enter(CallRecord& call, Site*& site) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `can_enter` has checked it.
    std::vector<PyRef> stack = *std::exchange(stack_, std::nullopt);
    const AccountScope kept;
    return PyRef::Steal(CallWithEnoughStack([&] {
             Activation activation(frame_, entry_, call, /*is_root=*/true);
             return activation.Adopt(position_, stack, site) ? Py_NewRef(Py_None) : nullptr;
           })).get() != nullptr;
  }

 private:
  Frame frame_;
  Entry& entry_;
  int position_;
  std::optional<std::vector<PyRef>> stack_;
};

// Whether the iterator is known to have fewer than this many items left.
bool HasFewerItems(PyObject* iterator, double count) {
  if (!Py_IS_TYPE(iterator, &PyRangeIter_Type) && !Py_IS_TYPE(iterator, &PyListIter_Type))
    return false;
  const Py_ssize_t left = PyObject_LengthHint(iterator, PY_SSIZE_T_MAX);
  DropError();
  return static_cast<double>(left) < count;
}

// The first run of a loop is not worth compiling if it is about to end, and may be its only one.
// A short comprehension is passed over for longer, since it gains more as a part of its caller.
bool EndsSoon(Trapped& trapped, const Watch& watch, Site& site) {
  const PyRef* iterator = trapped.iterator();
  const Comparison::UnitTime iteration = site.loop.unit_time(Side::kPlain);  // Zero if unknown.
  return !site.has_code && !site.has_won_before && iterator != nullptr && iteration.count() > 0 &&
         trapped.bytecode().LoopsAround(site.head).size() == 1 &&
         HasFewerItems(iterator->get(), tuning::kLeastTimeLeftInLoop / iteration) &&
         (watch.IsComprehension() ? site.rests < tuning::kRestsOfComprehension
                                  : !std::exchange(site.has_been_passed_over, true));
}

bool EnterSampledLoop(Frame frame, Trapped& trapped, Watch& watch, Site& site,
                      const Options& options) {
  CallRecord call(frame, trapped.profile(), options, watch.stats, &watch);
  const bool is_new_call = std::exchange(watch.unfinished_frame, std::nullopt) != frame;
  watch.stats.calls += is_new_call ? 1 : 0;
  Site* entered = &site;
  const bool is_fine = trapped.Enter(call, entered);
  if (site.loop.Next(Clock::now()) == Side::kPlain || site.is_blocked)
    watch.unfinished_frame = frame;
  // A call is entered for each trial, but counts once.
  if (call.has_computed && watch.stats.compiled_calls < watch.stats.calls)
    ++watch.stats.compiled_calls;
  // Later calls need not wait for a sample.
  if (site.is_chosen && site.has_won() &&
      (watch.flags & (CO_OPTIMIZED | CO_GENERATOR)) == CO_OPTIMIZED)
    DivertToSites(frame.function());
  FinishCall(call);
  return is_fine;
}

// A loop with no iterator is timed by the trap itself. Returns whether that goes on.
bool TimeInTrap(Site& site) {
  if (!site.trapped_run.has_value()) {
    site.trapped_run.emplace(&site.loop, Side::kPlain).Start(0);
    return true;
  }
  site.trapped_run->Count(1);
  if (site.trapped_run->GoesOn() && site.trapped_run->is_in_trial()) return true;
  site.trapped_run.reset();
  return false;
}

bool OnLoopHead(Frame frame, int unit) try {
  const PyRef code = PyRef::Borrow(AsObject(frame.code()));
  Trapped trapped(frame, unit);
  Watch& watch = Watch::Of(frame.code(), PyFunction_GET_GLOBALS(frame.function()));
  const HeldFrame* held = FindHeldFrame(frame);
  HandedBackCall* decorated = held != nullptr ? held->handed_back : nullptr;
  Site* site = watch.FindSite(trapped.head());
  if (decorated != nullptr ? site != decorated->site : !watch.is_sampled()) site = nullptr;
  const bool is_chosen = site != nullptr && site->is_chosen && !site->IsWaiting();
  const std::shared_ptr<Acceleration> acceleration = watch.acceleration();
  const auto wants_plain = [&] {
    return (decorated != nullptr || IsCompared(acceleration->options)) &&
           site->loop.Next(Clock::now()) == Side::kPlain;
  };

  PyRef* iterator = trapped.iterator();
  if (iterator != nullptr) RemoveMeter(*iterator);
  if (is_chosen) site->awaited = {};
  if (is_chosen && iterator == nullptr &&
      (site->trapped_run.has_value() || (wants_plain() && !site->loop.IsHeld(Clock::now()))) &&
      TimeInTrap(*site))
    return true;
  cpython::RemoveTrap(frame.thread());
  if (!trapped.can_enter() || (!is_chosen && (decorated == nullptr || site != nullptr)))
    return true;
  if (is_chosen && wants_plain()) {
    if (site->loop.IsHeld(Clock::now())) {
      site->Retire(site->loop);
    } else if (iterator != nullptr) {
      AddMeter(*iterator, frame, *site, SetTrapAtSite);
    }
    return true;
  }
  if (decorated != nullptr) {
    const bool is_fine = trapped.Enter(decorated->call, site);
    decorated->site = site;
    return is_fine;
  }
  if (!EndsSoon(trapped, watch, *site))
    return EnterSampledLoop(frame, trapped, watch, *site, acceleration->options);
  site->Rest(Obstacle::kEndsSoon, watch.IsComprehension()
                                      ? std::nullopt
                                      : std::optional(Clock::now() + tuning::kLeastTimeLeftInLoop));
  return true;
} catch (const std::bad_alloc&) {
  DropError();
  return true;
}

// The GIL guards it.
struct {
  const Options* options = nullptr;
  int64_t visit = 0;
  int64_t visits = 0;
  int64_t entries = 0;
} forcing;

bool OnForcedHead(Frame frame, int unit) {
  if (++forcing.visits % forcing.visit != 0) return true;
  const cpython::LoopTrap trap = *cpython::TrapOf(frame.thread());
  cpython::RemoveTrap(frame.thread());
  Trapped trapped(frame, unit);
  Watch& watch = Watch::Of(frame.code(), PyFunction_GET_GLOBALS(frame.function()));
  Site* site = &watch.SiteAt(trapped.head(), 0);
  site->Choose();
  CallRecord call(frame, trapped.profile(), *forcing.options, watch.stats, &watch);
  const bool is_fine = !trapped.can_enter() || trapped.Enter(call, site);
  forcing.entries += call.has_computed ? 1 : 0;
  if (is_fine) cpython::SetTrap(frame.thread(), trap);
  return is_fine;
}

}  // namespace

bool IsEnterable(Frame frame) {
  return frame.HasUsualScope() &&
         (!MakesGenerator(frame.code()) ||
          StaticFunctionManager::Instance().ProfileOf(frame.code()).bytecode.CanBeResumed());
}

void SetTrapAtLoop(Frame frame, int head) {
  const cpython::Bytecode& bytecode =
      StaticFunctionManager::Instance().ProfileOf(frame.code()).bytecode;
  std::vector<int> units = {bytecode[head].first_unit};
  // On 3.11 the trap also fires when control falls into the main head, so that is enough there.
  if (cpython::kTrapsNeedJump) units.push_back(bytecode[bytecode.FirstHeadOf(head)].first_unit);
  const cpython::LoopTrap* present = cpython::TrapOf(frame.thread());
  if (present != nullptr && present->code.get() == AsObject(frame.code()) &&
      present->units == units)
    return cpython::RenewTrap(frame.thread());
  RemoveTrapAtLoop(frame.thread());
  // The time since a trap was last here has not gone to this loop alone.
  Site* site = Watch::Of(frame.code(), PyFunction_GET_GLOBALS(frame.function())).FindSite(head);
  if (site != nullptr && site->trapped_run.has_value()) {
    site->NoteRun(site->trapped_run->plain_time());
    site->trapped_run.reset();
  }
  cpython::SetTrap(frame.thread(), {PyRef::Borrow(AsObject(frame.code())), std::move(units),
                                    OnLoopHead, bytecode[bytecode.FirstHeadOf(head)].first_unit,
                                    bytecode[bytecode.LoopEnd(head) - 1].first_unit});
}

void SetTrapAtSite(Frame frame, const Site& site) { SetTrapAtLoop(frame, site.head); }

void RemoveTrapAtLoop(PyThreadState* thread) {
  if (forcing.options == nullptr) cpython::RemoveTrap(thread);
}

PyObject* CallWithForcedEntries(PyObject* function, PyObject* arguments, int64_t visit,
                                int64_t stay, const Options& options) {
  PyCodeObject* code = CodeOf(function);
  const cpython::Bytecode& bytecode = StaticFunctionManager::Instance().ProfileOf(code).bytecode;
  std::vector<int> units;
  for (int position = 0; position < bytecode.size(); ++position) {
    if (bytecode.LoopEnd(position) != cpython::kNoPosition && !bytecode.IsInHandler(position))
      units.push_back(bytecode[position].first_unit);
  }
  forcing = {&options, visit};
  TimedRun::forced_length = stay;
  PyThreadState* thread = PyThreadState_Get();
  cpython::SetTrap(thread, {PyRef::Borrow(AsObject(code)), std::move(units), OnForcedHead});
  PyObject* result = PyObject_Call(function, arguments, nullptr);
  PyRef raised = result == nullptr ? TakeException() : PyRef();
  cpython::RemoveTrap(thread);
  TimedRun::forced_length = 0;
  forcing.options = nullptr;
  if (raised) RestoreException(std::move(raised));
  return result;
}

int64_t CountOfForcedEntries() { return forcing.entries; }

}  // namespace stillframe
