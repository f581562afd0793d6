#include "frame_eval/manager/watch.h"

#include <algorithm>
#include <new>

#include "frame_eval/cpython/diversion.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

using cpython::Bytecode;
using cpython::kNoPosition;

constexpr int64_t kEffortOfStep = 15;
constexpr int64_t kEffortOfCall = 100;
constexpr int64_t kCostOfCompiledCall = 400;
// Code must save more than this on each instruction, so that little is not taken for enough.
constexpr int64_t kLeastSavingOfStep = 1;
constexpr int64_t kMostDebt = 50'000;
constexpr int64_t kLeastEvidence = 500'000;

constexpr int64_t kPriceOfRegion = 12'000'000;
constexpr int64_t kPriceOfInstruction = 30'000;
constexpr int64_t kPriceOfImportingNumpy = 80'000'000;

constexpr int64_t kMostWaste = 300'000;
// The interpreter never gives a frame back, so one with a further loop to come has more patience.
constexpr int64_t kMostWasteBeforeLoop = 12'000'000;

Py_ssize_t ExtraIndex() {
  static const Py_ssize_t index =
      cpython::NewCodeExtra([](void* watch) { delete static_cast<Watch*>(watch); });
  return index;
}

}  // namespace

Watch* Watch::Find(PyCodeObject* code) {
  return static_cast<Watch*>(cpython::CodeExtra(code, ExtraIndex()));
}

Watch& Watch::Of(PyCodeObject* code) {
  if (Watch* found = Find(code)) return *found;
  auto watch = std::make_unique<Watch>();
  if (!cpython::SetCodeExtra(code, ExtraIndex(), watch.get())) throw std::bad_alloc();
  return *watch.release();
}

void Watch::Begin(PyCodeObject* code, const std::shared_ptr<Acceleration>& acceleration) {
  if ((code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)) != 0 ||
      acceleration->is_over)
    return;
  Of(code).Join(acceleration);
  for (PyObject* constant : ItemsOfSequence(code->co_consts)) {
    auto* inner = reinterpret_cast<PyCodeObject*>(constant);
    if (PyCode_Check(constant) && (inner->co_flags & CO_OPTIMIZED) != 0) Begin(inner, acceleration);
  }
}

void Watch::Attach(PyObject* function) {
  const Watch* watch = Find(CodeOf(function));
  if (watch != nullptr && watch->is_on() && !watch->is_retired_)
    cpython::Divert(function, watch->acceleration->entry_point);
}

void Watch::Join(const std::shared_ptr<Acceleration>& given) {
  if (acceleration == given) return;
  acceleration = given;
  is_retired_ = false;
  waste_ = 0;
}

void Watch::NoteStep(const Bytecode& bytecode, int position, Saving saving) {
  places_.resize(bytecode.size());
  Place& place = places_[position];
  const bool is_first = place.price == 0;
  const int64_t price = std::max(place.price, saving.price + kPriceOfInstruction);
  price_ += price - std::exchange(place.price, price);
  // What runs once is over before it could be compiled.
  if (is_first) return;
  ++place.runs;
  place.saving += saving.time;
  credit_ += saving.time - kLeastSavingOfStep;
  effort_ += kEffortOfStep;
  if (credit_ > -kMostDebt) return;
  credit_ = 0;
  waste_ += std::exchange(effort_, 0);
}

// Starting inside a loop makes another copy of its body, so waiting for an outer head is cheaper.
int64_t Watch::PriceOfRegion(const Bytecode& bytecode, int position) const {
  int depth = 0;
  std::span<const Place> covered = std::span(places_).subspan(position);
  for (int head = position; head >= 0; --head) {
    if (bytecode.LoopEnd(head) <= position) continue;
    ++depth;
    covered = std::span(places_).subspan(head, bytecode.LoopEnd(head) - head);
  }
  int64_t price = kPriceOfRegion;
  for (const Place& place : covered) price += place.price;
  return (price * (2 + depth) / 2) +
         (HasNumpy() || IsImported("numpy") ? 0 : kPriceOfImportingNumpy);
}

// The trips so far stand for those to come. It is asked again whenever they have doubled.
bool Watch::WillPay(const Bytecode& bytecode, int head, absl::FunctionRef<int64_t()> trips_left) {
  Place& place = places_[head];
  if (place.runs < 2 * place.runs_at_forecast || credit_ < kLeastEvidence ||
      bytecode.LoopEnd(head) == kNoPosition)
    return false;
  place.runs_at_forecast = place.runs;
  double saving = 0;
  for (int position = head; position < bytecode.LoopEnd(head); ++position)
    saving += static_cast<double>(places_[position].saving -
                                  (kLeastSavingOfStep * places_[position].runs));
  return saving / static_cast<double>(place.runs) * static_cast<double>(trips_left()) >
             static_cast<double>(PriceOfRegion(bytecode, head)) &&
         !bytecode.CanLeaveEarly(head);
}

bool Watch::Buy(const Bytecode& bytecode, int position, absl::FunctionRef<int64_t()> trips_left) {
  if (places_.empty() || places_[position].price == 0) return false;
  if (WillPay(bytecode, position, trips_left)) {
    const int64_t trips = places_[position].runs;
    for (Place& place : std::span(places_).first(bytecode.LoopEnd(position)).subspan(position)) {
      place.is_promised = 2 * place.runs > trips;
      place.saving = 0;
    }
    places_[position].is_promised = true;
  }
  if (std::exchange(places_[position].is_promised, false)) return true;
  if (credit_ <= 0) return false;
  // It only grows, so it need not be found again until it has been reached.
  int64_t& price = places_[position].region_price;
  if (credit_ + effort_ < price) return false;
  price = PriceOfRegion(bytecode, position);
  if (credit_ + effort_ < price) return false;
  credit_ = std::max<int64_t>(credit_ + std::exchange(effort_, 0) - price, 0) / 2;
  return true;
}

bool Watch::IsHopeless(const Bytecode& bytecode, int position, int64_t gain) const {
  return credit_ <= 0 && effort_ == 0 &&
         waste_ - gain > (bytecode.HasLoopAfter(position) ? kMostWasteBeforeLoop : kMostWaste);
}

void Watch::NoteCall(int64_t gain, int64_t saving) {
  // A caller would still gain by inlining what is compiled.
  saving_of_call_ = saving + (gain > 0 ? kCostOfCompiledCall : 0);
  credit_ -= kEffortOfCall;
  waste_ = std::max<int64_t>(waste_ + kEffortOfCall - gain, 0);
  is_retired_ = waste_ > kMostWaste + std::max<int64_t>(credit_, 0);
}

Saving Watch::Lend() {
  if (saving_of_call_ > 2 * kEffortOfCall && stats.compilations + stats.disk_hits == 0)
    credit_ -= (saving_of_call_ - 2 * kEffortOfCall) * 2 / 3;
  return {saving_of_call_, price_};
}

int Watch::WorstPosition() const {
  const auto worst = std::ranges::min_element(places_, {}, &Place::saving);
  return worst != places_.end() && worst->saving < 0 ? static_cast<int>(worst - places_.begin())
                                                     : kNoPosition;
}

}  // namespace stillframe
