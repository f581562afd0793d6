#include "runtime/kernels/nest.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "runtime/math/fp_errors.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

constexpr int64_t kCacheLine = 64;

}  // namespace

Arguments Nest::Slice(int loop, int64_t begin, int64_t end) const {
  Arguments sliced = CopyArguments();
  int64_t* slots = sliced.data();
  slots[loop] = end - begin;
  for (int array = 0; array < info_->array_count; ++array)
    slots[PointerSlot(array)] += begin * slots[PointerSlot(array) + 1 + loop];
  return sliced;
}

uint32_t Nest::Call() const {
  if (is_copy()) {
    Copy(Array(0), Array(1));
    return 0;
  }
  if (step_errors_ != nullptr) return CallAndTrack();
  KernelReport report;  // NOLINT(*-member-init): the position is written before it is read.
  return Call(kernel_, report);
}

uint32_t Nest::Call(KernelFunction kernel, KernelReport& report) const {
  report.first_term = first_term_;
  report.term_count = term_count_;
  if (info_->possible_errors != 0) TakeFpErrors();
  const uint32_t software_errors = kernel(arguments_, streams_ ? 1 : 0, &report);
  if (streams_) _mm_sfence();
  return info_->possible_errors != 0 ? software_errors | TakeFpErrors() : software_errors;
}

uint32_t Nest::CallAndTrack() const {
  if (step_errors_->starts_checked()) return CallChecked();
  KernelReport report;  // NOLINT(*-member-init): the position is written before it is read.
  report.stopping_errors = step_errors_->warning_errors();
  const uint32_t errors = Call(kernel_, report);
  return errors == 0 ? 0 : Diagnose(errors, report);
}

uint32_t Nest::Diagnose(uint32_t errors, const KernelReport& report) const {
  if (step_errors_ == nullptr) return errors;
  if (report.has_stopped != 0) return errors | FinishChecked(report);
  if ((errors & step_errors_->warning_errors()) != 0 && !ReadsOutput()) RepeatChecked();
  return errors;
}

uint32_t Nest::CallChecked() const {
  CheckedKernel& checked = *step_errors_->kernel();
  const KernelFunction function = checked.Function();
  absl::InlinedVector<uint8_t, 64> by_slot(checked.slot_count());
  KernelReport report;  // NOLINT(*-member-init): the position is written before it is read.
  report.step_errors = by_slot.data();
  const uint32_t errors = Call(function != nullptr ? function : kernel_, report);
  if (errors != 0) step_errors_->Add(by_slot);
  return errors;
}

// What is left is the rest of the row, then the rest of the rows in that plane, and so on outwards.
uint32_t Nest::FinishChecked(const KernelReport& stopped) const {
  const int inner = static_cast<int>(info_->rank) - 1;
  uint32_t errors = 0;
  for (int loop = inner; loop >= 0; --loop) {
    const int64_t begin = stopped.position[loop] + (loop == inner ? 0 : 1);
    if (begin == extent(loop)) continue;
    Arguments box = Slice(loop, begin, extent(loop));
    for (int outer = 0; outer < loop; ++outer)
      box = With(box.data()).Slice(outer, stopped.position[outer], stopped.position[outer] + 1);
    errors |= With(box.data()).CallChecked();
  }
  return errors;
}

// Repeating a map only stores the same elements again. A reduction may add to its output, so it is
// repeated into a throwaway one, which starts as the real one did.
void Nest::RepeatChecked() const {
  Arguments arguments = CopyArguments();
  std::unique_ptr<char, decltype(&std::free)> other_output(nullptr, std::free);
  if (info_->reduced_loops != 0) {
    const Span bytes = BytesOf(Array(0));
    other_output.reset(static_cast<char*>(std::calloc(bytes.end - bytes.begin, 1)));
    if (other_output == nullptr) return;
    const int64_t identity = step_errors_->kernel()->identity();
    const int64_t item_size = Array(0).item_size;
    for (int64_t at = 0; at + item_size <= bytes.end - bytes.begin; at += item_size)
      std::memcpy(other_output.get() + at, &identity, std::min<size_t>(item_size, sizeof identity));
    arguments[PointerSlot(0)] += std::bit_cast<intptr_t>(other_output.get()) - bytes.begin;
  }
  With(arguments.data()).CallChecked();
}

bool Nest::ReadsOutput() const {
  for (int array = 1; array < info_->array_count; ++array) {
    if (arguments_[PointerSlot(array)] == arguments_[PointerSlot(0)]) return true;
  }
  return false;
}

// An output that cannot stay in the cache need not be fetched into it, unless it is read anyway.
bool Nest::IsWorthStreaming() const {
  const Strided output = Array(0);
  return info_->rank == 1 && info_->reduced_loops == 0 && output.strides[0] == output.item_size &&
         Elements() * output.item_size >= tuning::kBytesToStream && !ReadsOutput() && !is_dry_run_;
}

uint32_t Nest::DryRun(int threads) const {
  Nest dry = *this;
  dry.is_dry_run_ = true;
  return dry.Run(threads);
}

// Every row of a strip goes to the same small buffer.
uint32_t Nest::DryRunHere() const {
  alignas(kCacheLine) std::array<char, tuning::kBytesOfDryRun> row;
  const int inner = static_cast<int>(info_->rank) - 1;
  const int64_t item_size = Array(0).item_size;
  const int64_t width = tuning::kBytesOfDryRun / item_size;
  uint32_t errors = 0;
  for (int64_t begin = 0; begin < extent(inner); begin += width) {
    Arguments strip = Slice(inner, begin, std::min(begin + width, extent(inner)));
    int64_t* output = &strip[PointerSlot(0)];
    output[0] = std::bit_cast<int64_t>(row.data());
    std::fill_n(output + 1, inner, 0);
    output[1 + inner] = item_size;
    errors |= With(strip.data()).Call();
  }
  return errors;
}

// Whether some array is walked across its rows, and the next iteration of an outer loop needs the
// same cache lines again.
bool Nest::Transposes() const {
  const int inner = static_cast<int>(info_->rank) - 1;
  if (extent(inner) < 4 * tuning::kStripWidth || (info_->reduced_loops >> inner & 1) != 0)
    return false;
  for (int array = 0; array < info_->array_count; ++array) {
    const int64_t* strides = Array(array).strides;
    const auto is_short = [](int64_t stride) {
      return stride != 0 && std::abs(stride) < kCacheLine;
    };
    if (std::abs(strides[inner]) >= kCacheLine && std::any_of(strides, strides + inner, is_short))
      return true;
  }
  return false;
}

uint32_t Nest::RunHere() const {
  if (is_dry_run_) return DryRunHere();
  if (info_->rank == 1 || !Transposes()) return Call();
  const int inner = static_cast<int>(info_->rank) - 1;
  uint32_t errors = 0;
  for (int64_t begin = 0; begin < extent(inner); begin += tuning::kStripWidth)
    errors |= With(Slice(inner, begin, std::min(begin + tuning::kStripWidth, extent(inner))).data())
                  .Call();
  return errors;
}

uint32_t Nest::Run(int threads) const {
  const int64_t work = Work();
  if (work < 2 * tuning::kWorkPerThread || info_->calls_foreign_loop != 0) return RunHere();
  if (info_->combiner == Combiner::kPairwiseSum || info_->combiner == Combiner::kBufferedSum)
    return RunExactSum(threads);
  if (info_->combiner != Combiner::kNone) return IsDecidedEarly() ? 0 : RunReduction(threads);
  if (!IsWorthStreaming()) return RunInParts(threads);
  const int64_t head =
      (-std::bit_cast<int64_t>(Array(0).data) & (kCacheLine - 1)) / Array(0).item_size;
  const Arguments rest = Slice(0, head, extent(0));
  Nest aligned = With(rest.data());
  aligned.streams_ = true;
  return (head != 0 ? With(Slice(0, 0, head).data()).Call() : 0) | aligned.RunInParts(threads);
}

uint32_t Nest::RunInParts(int threads) const {
  const int64_t work = Work();
  threads = static_cast<int>(std::min<int64_t>(threads, work / tuning::kWorkPerThread));
  const int loop = LoopToCut(threads);
  if (threads == 1 || loop < 0) return RunHere();
  const int64_t rounds = std::clamp<int64_t>(work / tuning::kWorkPerPart / threads, 1, 4);
  const int parts = static_cast<int>(std::min(threads * rounds, Granules(loop)));
  std::atomic<uint32_t> errors = 0;
  ParallelFor(threads, parts, [&](int part) {
    if (const uint32_t found = With(Cut(loop, part, parts).data()).RunHere()) errors |= found;
  });
  return errors;
}

// Like NumPy's, our `any` and `all` stop early once an element decides them. They try prefixes that
// grow fourfold, which costs at most a tenth more if no element does.
bool Nest::IsDecidedEarly() const {
  if (info_->output_dtype != static_cast<int>(DType::kBool) || info_->possible_errors != 0)
    return false;
  for (int64_t parts = std::min({Work() / 10'000, Granules(0), int64_t{INT32_MAX}}); parts >= 16;
       parts /= 4) {
    kernel_(Cut(0, 0, static_cast<int>(parts)).data(), 0, nullptr);
    if ((*Array(0).data != 0) == (info_->combiner == Combiner::kMaximum)) return true;
  }
  return false;
}

// The number of parts follows from the shape alone, so that the threads do not change the bits.
uint32_t Nest::RunReduction(int threads) const {
  const int parts = static_cast<int>(std::min(
      {Work() / tuning::kWorkPerThread, Granules(0), int64_t{tuning::kMostPartialResults}}));
  std::array<int64_t, tuning::kMostPartialResults> partials;
  std::atomic<uint32_t> errors = 0;
  ParallelFor(threads, parts, [&](int part) {
    Arguments arguments = Cut(0, part, parts);
    arguments[PointerSlot(0)] = std::bit_cast<int64_t>(&partials[part]);
    if (const uint32_t found = With(arguments.data()).Call()) errors |= found;
  });
  TakeFpErrors();
  Combine(info_->combiner, static_cast<DType>(info_->output_dtype), partials.data(), parts);
  const Strided output = Array(0);
  std::memcpy(output.data, partials.data(), output.item_size);
  return errors | TakeFpErrors();
}

// Chooses the outermost loop that divides evenly enough among the threads, or else the longest. A
// reduced loop is never cut. Returns -1 if no loop can be.
int Nest::LoopToCut(int64_t threads) const {
  int longest = -1;
  for (int loop = 0; loop < info_->rank; ++loop) {
    if ((info_->reduced_loops >> loop & 1) != 0) continue;
    // Threads would write to the same cache lines.
    if (loop < info_->rank - 1 &&
        std::abs(Array(0).strides[loop]) * extent(loop) < 2 * kCacheLine &&
        std::abs(Array(0).strides[loop]) < std::abs(Array(0).strides[info_->rank - 1]))
      continue;
    if (Granules(loop) >= 8 * threads || Granules(loop) % threads == 0) return loop;
    if (longest < 0 || Granules(loop) > Granules(longest)) longest = loop;
  }
  return longest;
}

Arguments Nest::Cut(int loop, int part, int parts) const {
  const auto boundary = [&](int64_t index) {
    return std::min(Granules(loop) * index / parts * GranuleOf(loop), extent(loop));
  };
  return Slice(loop, boundary(part), boundary(part + 1));
}

CopyNest::CopyNest(const Strided& target, const Strided& source, int64_t outermost_extent)
    : info_{.rank = target.rank, .array_count = 2, .cost = target.item_size},
      arrays_{{{target.item_size, 0}, {target.item_size, 0}}},
      arguments_(target.extents, target.extents + target.rank) {
  for (const Strided* array : {&target, &source}) {
    arguments_.push_back(std::bit_cast<int64_t>(array->data));
    arguments_.insert(arguments_.end(), array->strides, array->strides + array->rank);
  }
  arguments_.push_back(outermost_extent);
}

}  // namespace stillframe::runtime
