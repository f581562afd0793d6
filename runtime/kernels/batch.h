// Tiles a sequence of kernels at run time.
//
// Large kernels are deferred into a batch, which then runs them in turn on a few rows at a time,
// while those rows are in the cache. This fuses statements, passes over one matrix and the steps of
// a time loop alike. It needs nothing of the compiler, since the dependences follow from pointers
// and strides (see dependences.h).
//
// Each thread takes a band of rows, which narrows from kernel to kernel as the lags grow. The
// wedges between the bands are filled in afterwards.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/kernels/dependences.h"
#include "runtime/kernels/nest.h"

namespace stillframe::runtime {

class Batch {
 public:
  bool empty() const { return jobs_.empty(); }
  int64_t work() const { return work_; }
  // Whether the batch has to run before these bytes are accessed.
  bool Conflicts(Span bytes, bool is_write) const {
    return dependences_.Conflicts(bytes, is_write);
  }

  // Whether the kernel can run a few rows at a time.
  static bool CanRunByRows(const Nest& nest);
  // How many blocks of rows a regrouping reduction sums separately, or 0 for any other kernel. The
  // count depends only on the shape, so the number of threads cannot change the result.
  static int BlocksOf(const Nest& nest);

  // Returns false if the batch has to run before this kernel can. An empty batch accepts any
  // kernel.
  bool TryToAdd(const Nest& nest, int64_t site, int threads);
  // Runs all the kernels, and leaves the batch empty. For each kernel, `track` sets up the tracking
  // of arithmetic errors, and `report` gets the errors that were found.
  void Run(int threads, absl::FunctionRef<void(int64_t site, StepErrors&)> track,
           absl::FunctionRef<void(int64_t site, uint32_t errors, const StepErrors&)> report);

 private:
  struct Job {
    Nest nest;  // Its arguments are in `arguments_`, which may move until the batch runs.
    size_t first_argument;
    int64_t site;
    int64_t rows;
    int64_t iterations_in_row;  // How many iterations of the first loop make one row.
    Lag lag;
    uint32_t errors = 0;
    std::vector<char> sums = {};  // A regrouping reduction has one vector of sums for each block.

    void RunRows(int64_t begin, int64_t end);
    void AddUpSums();
  };

  bool TryToAddAs(const Nest& nest, int64_t site, int64_t rows, int threads);
  int PartCount(int threads) const;
  void RunBand(int part, int parts);
  void RunTogether(int threads);

  std::vector<Job> jobs_;
  std::vector<int64_t> arguments_;
  std::deque<CopyNest> copies_;
  Dependences dependences_;
  int64_t rows_ = 0;   // The first kernel's number of rows.
  int64_t width_ = 0;  // The widest wedge, which is the largest `Lag::width`.
  int64_t work_ = 0;
  int blocks_ = 0;           // The largest `BlocksOf` among the kernels.
  int64_t rows_to_add_ = 1;  // How many rows a regrouping reduction should add at once.
};

}  // namespace stillframe::runtime
