#include "frame_eval/tiering/watch.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <new>
#include <ranges>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "frame_eval/cpython/diversion.h"
#include "frame_eval/cpython/layouts.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

using SharedWatch = std::shared_ptr<Watch>;

Py_ssize_t ExtraIndex() {
  static const Py_ssize_t index = cpython::NewCodeExtra([](void* extra) {
    const std::unique_ptr<SharedWatch> watch(static_cast<SharedWatch*>(extra));
    if (watch != nullptr) (*watch)->NoteDeathOfCode();
  });
  return index;
}

// A program may make code objects without end. Those that have died are dropped from the report if
// they took little time.
void ForgetMinorWatches(Acceleration& acceleration) {
  std::erase_if(acceleration.watches, [&](const SharedWatch& watch) {
    if (watch.use_count() > 1 || watch->times.total() > tuning::kFirstRest ||
        watch->stats.compiled_calls > 0)
      return false;
    acceleration.other_times.in_libraries += watch->times.in_libraries;
    acceleration.other_times.in_interpreter += watch->times.in_interpreter;
    return true;
  });
}

}  // namespace

Watch::Watch(PyCodeObject* code, PyObject* globals)
    : file(ToString(code->co_filename)),
      name(ToString(code->co_qualname)),
      first_line(code->co_firstlineno),
      flags(code->co_flags),
      owner(OwnerOf(file)),
      loops_(cpython::SpanOfLoops(code)) {
  // The last instruction is often a return, which has the line of the last statement or near it.
  last_line =
      std::max(first_line, PyCode_Addr2Line(code, (static_cast<int>(Py_SIZE(code)) - 1) * 2));
  PyObject* found = cpython::NameIn(globals, Name<"__name__">());
  if (found != nullptr && PyUnicode_CheckExact(found)) module = ToString(found);
}

Watch* Watch::Find(PyCodeObject* code) {
  auto* found = static_cast<SharedWatch*>(cpython::CodeExtra(code, ExtraIndex()));
  return found != nullptr ? found->get() : nullptr;
}

Watch& Watch::Of(PyCodeObject* code, PyObject* globals) {
  if (Watch* found = Find(code)) return *found;
  auto watch = std::make_unique<SharedWatch>(std::make_shared<Watch>(code, globals));
  if (!cpython::SetCodeExtra(code, ExtraIndex(), watch.get())) throw std::bad_alloc();
  return **watch.release();
}

void Watch::Join(PyCodeObject* code, PyObject* globals,
                 const std::shared_ptr<Acceleration>& acceleration) {
  Watch& watch = Of(code, globals);
  std::erase_if(watch.joined_, [&](const std::weak_ptr<Acceleration>& older) {
    return older.expired() || older.lock() == acceleration;
  });
  watch.joined_.push_back(acceleration);
  watch.FindAcceleration();
  for (PyObject* constant : ItemsOfSequence(code->co_consts)) {
    if (PyCode_Check(constant))
      Join(reinterpret_cast<PyCodeObject*>(constant), globals, acceleration);
  }
}

void Watch::FindAcceleration() {
  generation_ = Acceleration::generation;
  const std::shared_ptr<Acceleration> before = std::exchange(acceleration_, nullptr);
  for (const std::shared_ptr<Acceleration>& each : std::views::reverse(Acceleration::All())) {
    if (!each->scope.Contains(module, owner) &&
        std::ranges::count(joined_, each, &std::weak_ptr<Acceleration>::lock) == 0)
      continue;
    acceleration_ = each;
    has_been_accelerated_ = true;
    if (each == before) return;
    if (std::has_single_bit(each->watches.size())) ForgetMinorWatches(*each);
    each->watches.push_back(shared_from_this());
    return;
  }
}

Site& Watch::SiteAt(int head, int line, bool is_favoured) {
  const auto [entry, is_new] = sites_.try_emplace(head, head, line, is_favoured);
  if (const auto finding = findings_.find(head); is_new && finding != findings_.end())
    Apply(finding->second, entry->second);
  return entry->second;
}

Site* Watch::FindSite(int head) {
  const auto found = sites_.find(head);
  return found != sites_.end() ? &found->second : nullptr;
}

bool Watch::HasWinningLoop() const {
  return std::ranges::any_of(sites_, [](const auto& entry) {
    const Site& site = entry.second;
    return site.is_loop() && site.is_chosen && site.has_won() && !site.IsWaiting();
  });
}

// A site that has lost leaves its turn to the others at first.
void Watch::Apply(const Finding& finding, Site& site) const {
  site.was_hot = finding.verdict != Finding::kLost;
  site.has_won_before = finding.verdict == Finding::kWon;
  if (finding.verdict == Finding::kLost) {
    site.obstacle = finding.obstacle;
    if (site.obstacle == Obstacle::kShortRuns) site.rests = 1;
    site.rests_until = Clock::now() + tuning::kRestAfterEarlierLoss;
  } else if (finding.plain_nanoseconds > 0) {
    (site.is_loop() ? site.loop : site.calls.At(finding.size_class).comparison)
        .Recall(Comparison::UnitTime(finding.plain_nanoseconds), finding.speed_up);
  }
}

// Each line has the head of a site, and the fields of its finding.
void Watch::Recall(PyCodeObject* code) {
  if (stored_.has_value()) return;
  std::istringstream lines(stored_.emplace("sites", code).text());
  int head = 0;
  int verdict = 0;
  int obstacle = 0;
  int size_class = 0;
  int64_t plain = 0;
  int speed_up = 0;
  while (lines >> head >> verdict >> obstacle >> size_class >> plain >> speed_up) {
    if (verdict < 0 || verdict > Finding::kLost || obstacle < 0 ||
        obstacle > static_cast<int>(Obstacle::kDeepRecursion) || size_class < 0 ||
        size_class >= CallComparisons::kClassCount)
      break;
    findings_[head] = {static_cast<Finding::Verdict>(verdict), static_cast<Obstacle>(obstacle),
                       size_class, static_cast<double>(plain), std::max(speed_up, 1)};
  }
}

void Watch::Remember(const Site& site) {
  if (!stored_.has_value()) return;
  const Comparison& best = site.best();
  const Obstacle obstacle = site.obstacle;
  if (obstacle == Obstacle::kNoReturn || obstacle == Obstacle::kEndsSoon ||
      (obstacle == Obstacle::kNoBudget && !site.is_large()))
    return;
  const bool is_undecided = !best.winner().has_value();
  if (obstacle == Obstacle::kNone && is_undecided && site.surrounds_compiled_code) return;
  const Finding::Verdict verdict = obstacle != Obstacle::kNone                     ? Finding::kLost
                                   : is_undecided                                  ? Finding::kHot
                                   : best.speed_up() >= tuning::kRememberedSpeedUp ? Finding::kWon
                                                                                   : Finding::kLost;
  const auto known = findings_.find(site.head);
  if (known != findings_.end() &&
      ((known->second.verdict == verdict && known->second.obstacle == obstacle) ||
       (known->second.verdict == Finding::kWon && (verdict == Finding::kHot || site.has_won()))))
    return;
  Finding& finding = findings_[site.head] = {
      verdict, obstacle, 0, 0, static_cast<int>(std::min(std::ceil(best.speed_up()), 1e6))};
  if (verdict == Finding::kWon) finding.plain_nanoseconds = best.unit_time(Side::kPlain).count();
  for (int index = 0; index < CallComparisons::kClassCount; ++index) {
    if (const auto* size = site.calls.Find(index); size != nullptr && &size->comparison == &best)
      finding.size_class = index;
  }
  std::string text;
  for (const auto& [head, each] : findings_) {
    absl::StrAppend(&text, head, " ", int{each.verdict}, " ", static_cast<int>(each.obstacle), " ",
                    each.size_class, " ", static_cast<int64_t>(each.plain_nanoseconds), " ",
                    each.speed_up, "\n");
  }
  stored_->Replace(std::move(text));
}

}  // namespace stillframe
