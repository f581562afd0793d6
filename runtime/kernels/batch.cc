#include "runtime/kernels/batch.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "absl/container/fixed_array.h"
#include "runtime/math/fp_errors.h"
#include "runtime/tally.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

using Footprints = absl::InlinedVector<Footprint, 16>;

Footprints FootprintsOf(const Nest& nest, int64_t rows) {
  Footprints footprints;
  const int64_t iterations_in_row = nest.extent(0) / rows;
  for (int number = 0; number < nest.info().array_count; ++number) {
    const Strided array = nest.Array(number);
    if (array.item_size == 0) continue;
    const Span all = BytesOf(array);
    Footprint& added =
        footprints.emplace_back(Footprint{all, all, Footprint::kOneRow, number == 0});
    if (rows == 1) continue;
    added.stride =
        array.strides[0] > 0 ? array.strides[0] * iterations_in_row : Footprint::kUnordered;
    if (added.stride > 0) added.first_row.end -= (rows - 1) * added.stride;
  }
  return footprints;
}

}  // namespace

bool Batch::CanRunByRows(const Nest& nest) {
  return nest.info().runs_alone == 0 || BlocksOf(nest) > 1;
}

int Batch::BlocksOf(const Nest& nest) {
  if (nest.info().regroups == 0) return 0;
  const int64_t most = std::clamp<int64_t>(nest.extent(0) / tuning::kRowsInReductionBlock, 1,
                                           tuning::kMostReductionBlocks);
  return static_cast<int>(std::bit_floor(static_cast<uint64_t>(most)));
}

bool Batch::TryToAdd(const Nest& nest, int64_t site, int threads) {
  const int64_t iterations = nest.extent(0);
  const int64_t axis = nest.outermost_extent();
  if (empty()) {
    rows_ = nest.info().rank == 1 && axis >= tuning::kLeastRowsToTile ? axis : iterations;
    return TryToAddAs(nest, site, rows_, threads);
  }
  if (jobs_.size() == tuning::kMostKernelsInBatch || rows_ < tuning::kLeastRowsToTile) return false;
  // A loop that stands for several axes can be divided into rows in several ways.
  for (const int64_t rows : {iterations, axis, rows_}) {
    const bool is_alike = rows >= rows_ / 2 && rows <= 2 * rows_ && iterations % rows == 0;
    if (is_alike && TryToAddAs(nest, site, rows, threads)) return true;
  }
  // A much smaller kernel, such as a boundary condition, can join as a single row.
  const bool is_small = nest.Work() * tuning::kLeastRowsToTile <= work_;
  return is_small && TryToAddAs(nest, site, 1, threads);
}

bool Batch::TryToAddAs(const Nest& nest, int64_t site, int64_t rows, int threads) {
  const Footprints footprints = FootprintsOf(nest, rows);
  const int blocks = BlocksOf(nest);
  // A regrouping reduction writes its output only after the whole batch, so that needs no lag.
  const std::optional<Lag> lag =
      dependences_.LagOf(absl::MakeConstSpan(footprints).subspan(blocks != 0 ? 1 : 0));
  if (!lag.has_value()) return false;
  const int64_t bands = std::clamp<int64_t>(rows_ / tuning::kLeastRowsToTile, 1, threads);
  if (lag->width() * tuning::kBandOverWedge * bands > rows_ || std::abs(lag->below) > 2 * rows_)
    return false;
  // A block's rows must be added in order, so they must all lie in one band.
  if (blocks != 0 &&
      (rows != rows_ || rows != nest.extent(0) || lag->below != 0 || lag->above != 0))
    return false;

  dependences_.Add(footprints, *lag);
  const Nest kept =
      nest.is_copy()
          ? copies_.emplace_back(nest.Array(0), nest.Array(1), nest.outermost_extent()).nest()
          : nest;
  Job& job =
      jobs_.emplace_back(Job{kept, arguments_.size(), site, rows, nest.extent(0) / rows, *lag});
  if (blocks != 0) {
    const int64_t bytes_of_row = nest.extent(1) * nest.Array(0).item_size;
    job.sums.resize(blocks * bytes_of_row);
    rows_to_add_ = std::clamp<int64_t>(tuning::kMostBytesAddedAtOnce / bytes_of_row, 1,
                                       tuning::kRowsAddedAtOnce);
  }
  arguments_.insert(arguments_.end(), nest.arguments().begin(), nest.arguments().end());
  blocks_ = std::max(blocks_, blocks);
  width_ = std::max(width_, lag->width());
  work_ += nest.Work();
  return true;
}

void Batch::Job::RunRows(int64_t begin, int64_t end) {
  begin = std::max<int64_t>(begin, 0);
  end = std::min(end, rows);
  while (begin < end) {
    int64_t stop = end;
    char* sum = nullptr;
    if (const int64_t blocks = BlocksOf(nest)) {
      const int64_t block = (((begin + 1) * blocks) - 1) / rows;
      stop = std::min(end, rows * (block + 1) / blocks);
      sum = &sums[block * (sums.size() / blocks)];
    }
    Arguments arguments = nest.Slice(0, begin * iterations_in_row, stop * iterations_in_row);
    if (sum != nullptr) arguments[nest.PointerSlot(0)] = std::bit_cast<int64_t>(sum);
    if (const uint32_t found = nest.With(arguments.data()).RunHere())
      std::atomic_ref(errors) |= found;
    begin = stop;
  }
}

void Batch::Job::AddUpSums() {
  TakeFpErrors();
  AddVectors(static_cast<DType>(nest.info().output_dtype), sums.data(), BlocksOf(nest),
             nest.extent(1), nest.Array(0).data);
  errors |= TakeFpErrors();
}

int Batch::PartCount(int threads) const {
  int64_t parts = std::clamp<int64_t>(work_ / tuning::kWorkPerThread, 1, threads);
  if (parts > 1 && width_ * tuning::kBandOverWedge * 4 * parts <= rows_)
    parts *= std::clamp<int64_t>(work_ / tuning::kWorkPerPart / parts, 1, 4);
  const int64_t most = std::max<int64_t>(rows_ / (width_ + 1), 1);
  if (blocks_ == 0) return static_cast<int>(std::min(parts, most));
  return static_cast<int>(std::min<uint64_t>({std::bit_ceil(static_cast<uint64_t>(parts)),
                                              std::bit_floor(static_cast<uint64_t>(most)),
                                              static_cast<uint64_t>(blocks_)}));
}

void Batch::RunBand(int part, int parts) {
  int64_t tile = (tuning::kWorkOfTile * std::ssize(jobs_) * rows_ / work_) + 1;
  if (tile > kInnerGranule / 2) tile = (tile + kInnerGranule - 1) / kInnerGranule * kInnerGranule;
  if (blocks_ != 0) tile = (tile + rows_to_add_ - 1) / rows_to_add_ * rows_to_add_;
  int64_t begin = rows_ * part / parts;
  int64_t end = rows_ * (part + 1) / parts;
  for (const Job& job : jobs_) {
    if (part == 0) begin = std::min(begin, job.lag.below);
    if (part == parts - 1) end = std::max(end, job.rows + job.lag.below);
  }
  for (int64_t time = begin; time < end; time += tile) {
    for (Job& job : jobs_) {
      job.RunRows(std::max(time - job.lag.below, part == 0 ? 0 : begin + job.lag.above),
                  std::min(time + tile, end) - job.lag.below);
    }
  }
}

void Batch::RunTogether(int threads) {
  const int parts = PartCount(threads);
  ParallelFor(threads, parts, [&](int part) { RunBand(part, parts); });
  if (width_ == 0) return;
  ParallelFor(threads, parts - 1, [&](int part) {
    const int64_t boundary = rows_ * (part + 1) / parts;
    for (Job& job : jobs_) job.RunRows(boundary - job.lag.below, boundary + job.lag.above);
  });
}

void Batch::Run(int threads, absl::FunctionRef<void(int64_t, StepErrors&)> track,
                absl::FunctionRef<void(int64_t, uint32_t, const StepErrors&)> report) {
  absl::FixedArray<StepErrors, 4> step_errors(jobs_.size());
  for (size_t i = 0; i < jobs_.size(); ++i) {
    Job& job = jobs_[i];
    if (!job.nest.is_copy()) track(job.site, step_errors[i]);
    job.nest = job.nest.With(&arguments_[job.first_argument]).Tracking(step_errors[i]);
  }
  if (jobs_.size() == 1 && blocks_ == 0) {
    jobs_[0].errors = jobs_[0].nest.Run(threads);
  } else {
    RunTogether(threads);
    if (jobs_.size() > 1) tally.tiled_kernels += std::ssize(jobs_);
  }
  for (size_t i = 0; i < jobs_.size(); ++i) {
    Job& job = jobs_[i];
    if (!job.sums.empty()) job.AddUpSums();
    report(job.site, job.errors & job.nest.info().possible_errors, step_errors[i]);
  }
  jobs_.clear();
  arguments_.clear();
  copies_.clear();
  dependences_.Clear();
  width_ = work_ = blocks_ = 0;
}

}  // namespace stillframe::runtime
