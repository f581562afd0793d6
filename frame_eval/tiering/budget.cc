#include "frame_eval/tiering/budget.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <new>

#include "runtime/tuning.h"

namespace stillframe {
namespace {

struct Account {
  const Time opened_at = Clock::now();
  std::atomic<Time> balanced_at = opened_at;
  std::atomic<Duration> balance = Duration(tuning::kFirstBudget);
  std::atomic<Duration::rep> saved = 0;  // The sum of all savings, less what trials have lost.
  std::atomic<Duration::rep> from_interpreted_time = 0;
  std::atomic<int64_t> losses = 0;
  std::atomic<int64_t> failures = 0;
  std::atomic<Time> first_forked_at = Time::max();
};
// A lock would stay locked if a process were killed while holding it.
static_assert(std::atomic<Duration>::is_always_lock_free && std::atomic<Time>::is_always_lock_free);

Account* OpenAccount() noexcept {
  static Account unshared;
  void* page =
      mmap(nullptr, sizeof(Account), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return page != MAP_FAILED ? new (page) Account : &unshared;
}

Account* const kAccount = OpenAccount();
// These are for this process alone.
Time empty_until;
Duration least_for_capture = tuning::kLeastBudgetForCapture;

// Adds to the balance, but not so as to take it beyond `most`. Returns the new balance.
Duration Add(Duration time, Duration most) {
  Duration old = kAccount->balance;
  Duration sum = {};
  do {
    sum = std::min(old + time, std::max(old, most));
  } while (!kAccount->balance.compare_exchange_weak(old, sum));
  return sum;
}

bool HasGained() { return Duration(kAccount->saved) >= tuning::kFirstBudget; }

}  // namespace

Time OpenBudgetInChild() {
  const Time now = Clock::now();
  Time first = Time::max();
  if (kAccount->first_forked_at.compare_exchange_strong(first, now)) first = now;
  empty_until = now + std::clamp<Duration>(2 * (now - first), tuning::kLongestWaitOfChild / 2,
                                           tuning::kLongestWaitOfChild);
  return empty_until;
}

Duration Budget() {
  if (spares_no_effort) return tuning::kMostBudget;
  const Time now = Clock::now();
  const Duration balance =
      Add(Scaled(now - kAccount->balanced_at.exchange(now), tuning::kShareOfTimeForBudget),
          std::clamp<Duration>(Scaled(now - kAccount->opened_at, tuning::kShareOfTimeForBudget / 2),
                               tuning::kFirstBudget, tuning::kMostBudget));
  return now < empty_until ? std::min(balance, Duration()) : balance;
}

void Spend(Duration time) { Add(-time, tuning::kMostBudget); }

bool IsBudgetLow() {
  return Budget() < Scaled(tuning::kFirstBudget, tuning::kShareOfBudgetForMinorSite);
}

Duration LeastBudgetForCapture() { return least_for_capture; }

void NoteCapture(bool has_finished) {
  least_for_capture = has_finished
                          ? tuning::kLeastBudgetForCapture
                          : std::min<Duration>(2 * least_for_capture, tuning::kMostNeededBudget);
}

void ChargeForLoss() {
  Spend(HasGained()
            ? tuning::kPriceOfLoss
            : std::min(++kAccount->losses * tuning::kPriceOfLoss, tuning::kHighestPriceOfLoss));
}

void ChargeForGivingUp() {
  if (!HasGained()) Spend(tuning::kHighestPriceOfLoss);
}

void NoteFailure() { ++kAccount->failures; }

bool HasFailed() { return kAccount->failures > 0 && !HasGained(); }

bool HasOnlyFailed() {
  return kAccount->failures >= tuning::kFailuresBeforeFrugality && !HasGained();
}

bool IsBudgetExhausted() { return HasFailed() && Budget() < least_for_capture; }

void AddInterpretedTime(Duration time) {
  const Duration share = Scaled(time, tuning::kShareOfInterpretedTimeForBudget);
  const Duration sum(kAccount->from_interpreted_time += share.count());
  if (sum <= tuning::kMostBudgetFromInterpretedTime) Add(share, tuning::kMostBudget);
}

void AddSaving(Duration time) {
  kAccount->saved += time.count();
  Add(time > Duration() ? Scaled(time, tuning::kShareOfSavingsForBudget) : time,
      tuning::kMostBudget);
}

}  // namespace stillframe
