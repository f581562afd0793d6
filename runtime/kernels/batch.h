// Kernels that have been put off, so that they can take turns on a few rows at a time while those
// are in the cache. This fuses statements, passes over one matrix and the steps of a time loop
// alike, and needs nothing of the compiler: the dependences follow from pointers and strides.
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
  bool Conflicts(Span bytes, bool is_write) const {
    return dependences_.Conflicts(bytes, is_write);
  }

  // Whether the kernel's rows can be run apart.
  static bool Suits(const Nest& nest);
  // The sums that a kernel that regroups is cut into. They follow from its shape alone.
  static int BlocksOf(const Nest& nest);

  // Returns false if the kernel has to wait for the others, which an empty batch never does.
  bool TryToAdd(const Nest& nest, int64_t site, int threads);
  // Leaves the batch empty. Each kernel's tracking of arithmetic errors is set up by `track`, and
  // what it has found goes to `report`.
  void Run(int threads, absl::FunctionRef<void(int64_t site, StepErrors&)> track,
           absl::FunctionRef<void(int64_t site, uint32_t errors, const StepErrors&)> report);

 private:
  struct Job {
    Nest nest;  // Its arguments are in `arguments_`, which may move until the batch runs.
    size_t first_argument;
    int64_t site;
    int64_t rows;
    int64_t iterations_in_row;  // Of its first loop.
    Lag lag;
    uint32_t errors = 0;
    std::vector<char> sums = {};  // One vector for each block, if it regroups.

    void RunRows(int64_t begin, int64_t end);
    void AddUpSums();
  };

  bool TryToAddAs(const Nest& nest, int64_t site, int64_t rows, int threads);
  int PartCount(int threads) const;
  void RunBand(int part, int parts);
  void RunTogether(int threads);

  std::vector<Job> jobs_;
  std::vector<int64_t> arguments_;
  std::deque<Copying> copies_;
  Dependences dependences_;
  int64_t rows_ = 0;  // Of the first kernel.
  int64_t width_ = 0;
  int64_t work_ = 0;
  int blocks_ = 0;  // If a kernel regroups.
  int64_t rows_to_add_ = 1;
};

}  // namespace stillframe::runtime
