#include "runtime/threads/parallel_for.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <deque>

#include "runtime/tally.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

// The context for one thread's part of a round. It cannot reach the host, so a part that polls for
// too long gives up, and the round is run again in order.
class PartContext final : public CallContext {
 public:
  PartContext(const CallContext& caller, const std::atomic<bool>& failed, bool is_certain)
      : failed_(failed), is_certain_(is_certain) {
    strategy = caller.strategy;
    strategy.threads = 1;
    warning_errors = caller.warning_errors;
    stopping_errors = caller.stopping_errors;
    checked_kernels = caller.checked_kernels;
  }

  bool Poll(bool /*keeps_work*/) override {
    return is_certain_ || (polls < tuning::kMostPollsOfPart && !failed_);
  }

  int64_t begin = 0;
  int64_t end = 0;
  int64_t work = 0;
  Buffer* saved = nullptr;

 private:
  const std::atomic<bool>& failed_;
  bool is_certain_;
};

class ParallelLoop {
 public:
  ParallelLoop(CallContext& context, LoopFunction body, const int64_t* captured, int64_t* outputs,
               const int64_t* description, int64_t work)
      : context_(context),
        body_(body),
        captured_(captured),
        outputs_(outputs),
        iterations_(description[2]),
        granule_(description[0]),
        output_count_(description[1]),
        outcome_{kNoExit, work} {
    is_certain_ = description[4] != 0 && context.stopping_errors == 0;
    const int64_t* next = description + 6;
    for (int64_t i = 0; i < description[5] && !is_certain_; ++i, next += 3 + (2 * next[1])) {
      const auto rank = static_cast<int>(next[1]);

      int64_t bytes = next[0];
      for (int axis = 1; axis < rank; ++axis) bytes *= next[3 + axis];
      bytes_of_iteration_ += bytes;
      if (bytes != 0)
        written_.push_back(
            {std::bit_cast<char*>(next[2]), next + 3, next + 3 + rank, rank, next[0]});
    }
  }

  RegionOutcome Run(bool is_independent) {
    const int threads = is_independent && iterations_ > 2 * granule_ ? context_.threads() : 1;
    RunInOrder(threads > 1 ? granule_ : iterations_);
    while (outcome_.exit == kNoExit && done_ < iterations_) {
      const int64_t left = iterations_ - done_;
      if (!Pays(left)) {
        // Later iterations may be longer, so the question is asked again after these.
        RunInOrder(std::max(7 * done_, tuning::kLoopWorkForThreads / 4 / work_of_iteration_));
        continue;
      }
      int64_t count = std::min(tuning::kWorkOfRound * threads / work_of_iteration_,
                               tuning::kMostSavedBytes / std::max<int64_t>(bytes_of_iteration_, 1));
      // This keeps the work that a failed round wastes in proportion to the work already done.
      count = std::min(count,
                       std::max(15 * done_, 8 * tuning::kLoopWorkForThreads / work_of_iteration_));
      const int64_t least = threads * granule_;
      count = count + least >= left ? left : std::max(count / least * least, least);
      // A round that has failed is run again in order. After one that has not, this only polls.
      RunInOrder(RunRound(threads, count) ? 0 : count);
    }
    return outcome_;
  }

 private:
  bool Pays(int64_t left) const {
    return left >= 2 * granule_ && left >= tuning::kLoopWorkForThreads / work_of_iteration_ &&
           !keeps_to_one_thread_ &&
           work_of_iteration_ >= bytes_of_iteration_ * tuning::kWorkOfSavedByte &&
           work_of_iteration_ * granule_ <=
               tuning::kMostPollsOfPart * tuning::kWorkBetweenPolls / 2;
  }

  void RunInOrder(int64_t count) {
    count = std::min((count + granule_ - 1) / granule_ * granule_, iterations_ - done_);
    const int64_t before = (context_.polls * tuning::kWorkBetweenPolls) + outcome_.work;
    context_.keeps_to_one_thread = false;
    outcome_ = body_(&context_, captured_, outputs_, done_, done_ + count, outcome_.work);
    context_.Flush();
    done_ += count;
    if (count == 0) return;
    const int64_t after = (context_.polls * tuning::kWorkBetweenPolls) + outcome_.work;
    work_of_iteration_ = std::max<int64_t>((after - before) / count, 1);
    keeps_to_one_thread_ = context_.keeps_to_one_thread;
  }

  void CopyWritten(const PartContext& part, bool restores) const {
    char* next = part.saved->data;
    for (Strided array : written_) {
      absl::InlinedVector<int64_t, 4> extents(array.extents, array.extents + array.rank);
      absl::InlinedVector<int64_t, 4> strides(array.rank);
      extents[0] = part.end - part.begin;
      int64_t bytes = array.item_size;
      for (int axis = array.rank - 1; axis >= 0; --axis)
        strides[axis] = std::exchange(bytes, bytes * extents[axis]);
      array.data += part.begin * array.strides[0];
      array.extents = extents.data();
      const Strided packed = {next, extents.data(), strides.data(), array.rank, array.item_size};
      // Elements that the iterations have left alone may not even be writeable, so they are
      // skipped.
      restores ? CopyChanged(array, packed, array) : Copy(packed, array);
      next += bytes;
    }
  }

  bool RunPart(PartContext& part) const {
    if (!written_.empty()) {
      part.saved = part.AllocateBytes(bytes_of_iteration_ * (part.end - part.begin), false);
      if (part.saved == nullptr) return false;
      CopyWritten(part, /*restores=*/false);
    }
    absl::InlinedVector<int64_t, 64> ignored(output_count_);
    const RegionOutcome outcome = body_(&part, captured_, ignored.data(), part.begin, part.end, 0);
    part.Flush();
    part.work = (part.polls * tuning::kWorkBetweenPolls) + outcome.work;
    return outcome.exit == kNoExit;
  }

  // Returns false, having changed nothing, if an iteration fails.
  bool RunRound(int threads, int64_t count) {
    const int64_t granules = (count + granule_ - 1) / granule_;
    const int64_t each = std::clamp<int64_t>(
        count * work_of_iteration_ / tuning::kLoopWorkForThreads / threads, 1, 4);
    const int part_count = static_cast<int>(std::min(granules, threads * each));
    std::atomic<bool> failed = false;
    std::deque<PartContext> parts;
    for (int number = 0; number < part_count; ++number) {
      PartContext& part = parts.emplace_back(context_, failed, is_certain_);
      part.begin = done_ + (granules * number / part_count * granule_);
      part.end = done_ + std::min(granules * (number + 1) / part_count * granule_, count);
    }
    context_.NoteWork(count * work_of_iteration_);
    ParallelFor(threads, part_count, [&](int number) {
      if (!failed && !RunPart(parts[number])) failed = true;
    });
    int64_t work = 0;
    for (const PartContext& part : parts) {
      if (failed && part.saved != nullptr) CopyWritten(part, /*restores=*/true);
      if (!failed) context_.TakeWarnings(part);
      for (size_t i = 0; !failed && i < part.iterations.size(); ++i)
        context_.iterations[i] += part.iterations[i];
      work += part.work;
    }
    if (failed) return false;
    tally.parallel_iterations += count;
    done_ += count;
    outcome_.work += work;
    work_of_iteration_ = std::max<int64_t>(work / count, 1);
    return true;
  }

  CallContext& context_;
  LoopFunction body_;
  const int64_t* captured_;
  int64_t* outputs_;
  int64_t iterations_;
  int64_t granule_;
  int64_t output_count_;
  absl::InlinedVector<Strided, 4> written_;
  int64_t bytes_of_iteration_ = 0;
  bool is_certain_ = false;

  RegionOutcome outcome_;
  int64_t done_ = 0;
  int64_t work_of_iteration_ = 1;  // The average over the latest iterations.
  bool keeps_to_one_thread_ = false;
};

}  // namespace

RegionOutcome RunParallelLoop(CallContext* context, LoopFunction body, const int64_t* captured,
                              int64_t* outputs, const int64_t* description, int64_t work) {
  context->Flush();
  return ParallelLoop(*context, body, captured, outputs, description, work)
      .Run((description[3] & 1) != 0);
}

}  // namespace stillframe::runtime
