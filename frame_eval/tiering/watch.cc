#include "frame_eval/tiering/watch.h"

#include <algorithm>
#include <new>

#include "frame_eval/cpython/diversion.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

using cpython::Bytecode;
using cpython::kNoPosition;

constexpr int64_t kEffortOfStep = 30;
constexpr int64_t kEffortOfCall = 100;
constexpr int64_t kCostOfCompiledCall = 400;
// Code must save more than this on each instruction, so that little is not taken for enough.
constexpr int64_t kLeastSavingOfStep = 1;
constexpr int64_t kMostDebt = 50'000;
constexpr int64_t kLeastEvidence = 1'000'000;
constexpr int64_t kRunsBetweenLooks = 16;
// Each frame that is stepped or compiled takes ten times the memory of the interpreter's.
constexpr int kDeepest = 500;

constexpr int64_t kPriceOfRegion = 12'000'000;
constexpr int64_t kPriceOfInstruction = 30'000;
constexpr int64_t kPriceOfKernel = 3'000'000;
constexpr int64_t kPriceOfNode = 80'000;
constexpr int64_t kPriceOfImportingNumpy = 80'000'000;

constexpr int64_t kMostWaste = 600'000;
// The interpreter never gives a frame back, so one with a further loop to come has more patience.
constexpr int64_t kMostWasteBeforeLoop = 6'000'000;
constexpr int64_t kMostWasteBeforeArithmetic = 150'000'000;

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
    cpython::Divert(function, watch->acceleration()->entry_point);
}

const std::shared_ptr<Acceleration>& Watch::acceleration() const {
  auto newest = accelerations_.rbegin();
  while ((*newest)->is_over && newest + 1 != accelerations_.rend()) ++newest;
  return *newest;
}

void Watch::BeginCall() { is_retired_ |= ++depth_ > kDeepest && !acceleration()->is_eager; }

void Watch::Join(const std::shared_ptr<Acceleration>& given) {
  if (std::ranges::count(accelerations_, given) != 0) return;
  std::erase_if(accelerations_, [](const auto& older) { return older->is_over; });
  accelerations_.push_back(given);
  is_retired_ = false;
  waste_ = 0;
}

std::optional<Saving> Watch::KnownSaving(int position) const {
  if (places_.empty()) return std::nullopt;
  const Place& place = places_[position];
  if (place.runs < kRunsBetweenLooks || place.runs % kRunsBetweenLooks == 0 || place.last.varies)
    return std::nullopt;
  return place.last;
}

void Watch::NoteStep(const Bytecode& bytecode, int position, Saving saving) {
  places_.resize(bytecode.size());
  Place& place = places_[position];
  place.last = saving;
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

// The trips so far stand for those to come. It is made again whenever they have doubled.
void Watch::Forecast(const Bytecode& bytecode, int head,
                     absl::FunctionRef<int64_t()> iterations_left) {
  Place& start = places_[head];
  const int end = bytecode.LoopEnd(head);
  if (end == kNoPosition || start.runs < 2 * start.runs_at_forecast || credit_ <= 0 ||
      credit_ + effort_ < kLeastEvidence)
    return;
  start.runs_at_forecast = start.runs;
  const int64_t iterations = iterations_left();
  if (iterations == 0 || bytecode.CanLeaveEarly(head)) return;
  const std::span<Place> body = std::span(places_).first(end).subspan(head);
  const auto rest = [&](auto part) {
    double sum = 0;
    for (const Place& place : body) sum += static_cast<double>(part(place));
    return static_cast<int64_t>(std::clamp(sum / start.runs * iterations, -1e15, 1e15));
  };
  const int64_t saving =
      rest([](const Place& place) { return place.saving - (kLeastSavingOfStep * place.runs); });
  // If the frame has no other loop, the choice is the interpreter. Else it is more stepping.
  const bool is_last =
      bytecode.LoopAround(head - 1) == kNoPosition && !bytecode.HasLoopAfter(end - 1);
  const int64_t effort = rest([](const Place& place) { return kEffortOfStep * place.runs; });
  const int64_t worth = saving + (is_last ? saving / 2 : std::min(effort, 2 * saving));
  if (worth > PriceOfRegion(bytecode, head) && saving > start.least_price) {
    advance_ = saving;
    for (Place& place : body) place.is_promised = 2 * place.runs > start.runs;
  } else if (is_last && start.runs >= kRunsBetweenLooks) {
    is_loop_too_short_ = true;
    credit_ += saving;  // The next call may afford it.
  }
}

bool Watch::Buy(const Bytecode& bytecode, int position,
                absl::FunctionRef<int64_t()> iterations_left) {
  if (places_.empty() || places_[position].price == 0) return false;
  Forecast(bytecode, position, iterations_left);
  paid_ = 0;
  if (std::exchange(places_[position].is_promised, false) && advance_ > 0) return true;
  if (credit_ <= 0 || is_loop_too_short_) return false;
  // It only grows, so it need not be found again until it has been reached.
  int64_t& price = places_[position].region_price;
  if (credit_ + effort_ < price) return false;
  price = std::max(PriceOfRegion(bytecode, position), places_[position].least_price);
  if (credit_ + effort_ < price) return false;
  paid_ = credit_ + std::exchange(effort_, 0);
  credit_ = (paid_ - price) / 2;
  return true;
}

bool Watch::ConfirmPrice(int position, int64_t kernels, int64_t nodes) {
  const int64_t price = (kernels * kPriceOfKernel) + (nodes * kPriceOfNode);
  if (price <= kPriceOfRegion + advance_ + (2 * paid_)) {
    advance_ = std::max<int64_t>(advance_ - price, 0);
    last_price_ = price;
    waste_ = 0;
    return true;
  }
  places_[position].least_price = price;
  credit_ = std::max(credit_, paid_);
  advance_ = 0;
  return false;
}

void Watch::Renew(const Bytecode& bytecode, int position) {
  if (places_.empty()) return;
  places_[std::max(bytecode.LoopAround(position), 0)].is_promised = true;
  advance_ = std::max(advance_, last_price_);
}

bool Watch::IsLosing(const Bytecode& bytecode, int position, int64_t gain) {
  if (std::exchange(is_loop_too_short_, false)) return true;
  if (credit_ > 0 || effort_ != 0 || waste_ - gain <= kMostWaste) return false;
  if (!bytecode.HasLoopAfter(position)) return true;
  return waste_ - gain > (bytecode.HasArithmeticLoopAfter(position) ? kMostWasteBeforeArithmetic
                                                                    : kMostWasteBeforeLoop);
}

void Watch::NoteCall(int64_t gain, int64_t saving) {
  // A caller would still gain by inlining what is compiled.
  saving_of_call_ = saving + (gain > 0 ? kCostOfCompiledCall : 0);
  credit_ -= kEffortOfCall;
  waste_ = std::max<int64_t>(waste_ + kEffortOfCall - gain, 0);
  is_retired_ |= waste_ > kMostWaste + std::max<int64_t>(credit_, 0);
}

Saving Watch::Lend() {
  if (saving_of_call_ > 2 * kEffortOfCall && stats.compilations + stats.disk_hits == 0)
    credit_ -= (saving_of_call_ - 2 * kEffortOfCall) * 2 / 3;
  return {saving_of_call_, price_, true};
}

int Watch::WorstPosition() const {
  const auto worst = std::ranges::min_element(places_, {}, &Place::saving);
  return worst != places_.end() && worst->saving < 0 ? static_cast<int>(worst - places_.begin())
                                                     : kNoPosition;
}

}  // namespace stillframe
