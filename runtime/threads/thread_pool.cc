#include "runtime/threads/thread_pool.h"

#include <immintrin.h>
#include <pthread.h>

#include <sched.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

#include "runtime/platform/cpu_count.h"
#include "runtime/platform/helper_thread.h"
#include "runtime/tally.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

template <typename Predicate>
bool SpinUntil(Predicate ready) {
  const auto deadline = std::chrono::steady_clock::now() + tuning::kSpinTime;
  do {
    for (int i = 0; i < 32; ++i) {
      if (ready()) return true;
      _mm_pause();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

class Pool {
 public:
  // Returns false, having done nothing, if another caller has the pool.
  bool Run(int threads, int parts, absl::FunctionRef<void(int)> task) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    StartWorkers(threads - 1);
    ++tally.parallel_jobs;
    rests_.store(false, std::memory_order_relaxed);
    task_ = &task;
    control_word_ = _mm_getcsr();
    const uint32_t job = job_.load(std::memory_order_relaxed) + 2;
    threads_.store(threads, std::memory_order_relaxed);
    parts_.store(parts, std::memory_order_relaxed);
    unfinished_.store(parts, std::memory_order_relaxed);
    for (int part = 0; part < parts; ++part) open_[part].job.store(job, std::memory_order_release);
    job_.store(job);
    if (sleepers_.load() > 0) {
      KeepWorkersOffThisCpu();
      job_.notify_all();
    }
    Work(0, job);
    while (!SpinUntil([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
      std::this_thread::yield();
    }
    busy_.store(false, std::memory_order_release);
    return true;
  }

  void Rest() { rests_.store(true, std::memory_order_relaxed); }

  void Stop() {
    if (busy_.exchange(true, std::memory_order_acquire)) return;
    stops_.store(true);
    job_.fetch_add(2);
    job_.notify_all();
    for (; worker_count_ > 0; --worker_count_) workers_[worker_count_ - 1].Join();
    stops_.store(false);
    busy_.store(false, std::memory_order_release);
  }

 private:
  // Holds the job's number until a thread claims the part. Numbers are odd, and 0 means claimed.
  struct alignas(64) Part {
    std::atomic<uint32_t> job{0};
  };

  // While BLAS's threads spin, no CPU seems idle, and the system would wake a worker on the
  // caller's own CPU.
  void KeepWorkersOffThisCpu() {
    const int here = sched_getcpu();
    cpu_set_t others;
    if (here < 0 || std::exchange(avoided_cpu_, here) == here ||
        sched_getaffinity(0, sizeof(others), &others) != 0)
      return;
    if (CPU_COUNT(&others) > 1) CPU_CLR(here, &others);
    for (int i = 0; i < worker_count_; ++i)
      pthread_setaffinity_np(workers_[i].handle(), sizeof(others), &others);
  }

  // If no more threads can be started, those that are running take all the parts.
  void StartWorkers(int count) {
    for (; worker_count_ < count; ++worker_count_) {
      const auto serve = [this, thread = worker_count_ + 1] { Serve(thread); };
      if (!workers_[worker_count_].Start("stillframe", serve)) return;
      avoided_cpu_ = -1;
    }
  }

  void Serve(int thread) {
    while (true) {
      const uint32_t job = job_.load();
      if (stops_.load()) return;
      if (thread < threads_.load(std::memory_order_relaxed)) Work(thread, job);
      const auto is_new = [&] { return job_.load(std::memory_order_relaxed) != job; };
      const bool is_needed = thread < threads_.load(std::memory_order_relaxed);
      if (is_needed) SpinUntil([&] { return is_new() || rests_.load(std::memory_order_relaxed); });
      if (is_new()) continue;
      sleepers_.fetch_add(1);
      job_.wait(job);
      sleepers_.fetch_sub(1);
    }
  }

  // A late worker may read the counts of a newer job, but then it claims nothing. It touches the
  // task only after a claim, when the caller is certain to be waiting.
  void Work(int thread, uint32_t job) {
    const int parts = parts_.load(std::memory_order_relaxed);
    const int first = thread * parts / threads_.load(std::memory_order_relaxed);
    for (int i = 0; i < parts; ++i) {
      const int part = (first + i) % parts;
      uint32_t expected = job;
      if (open_[part].job.load(std::memory_order_relaxed) != job ||
          !open_[part].job.compare_exchange_strong(expected, 0, std::memory_order_acquire)) {
        continue;
      }
      // Rounding and denormal modes must not depend on which thread took the part.
      if (thread != 0 && _mm_getcsr() != control_word_) _mm_setcsr(control_word_);
      (*task_)(part);
      unfinished_.fetch_sub(1, std::memory_order_release);
    }
  }

  alignas(64) std::atomic<uint32_t> job_{1};
  std::atomic<bool> rests_{false};
  std::atomic<int> parts_{0};
  std::atomic<int> threads_{1};
  const absl::FunctionRef<void(int)>* task_ = nullptr;
  uint32_t control_word_ = 0;
  alignas(64) std::atomic<int> unfinished_{0};
  alignas(64) std::atomic<bool> busy_{false};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> stops_{false};
  int worker_count_ = 0;
  std::array<HelperThread, kMaxThreads> workers_;
  int avoided_cpu_ = -1;
  std::array<Part, kMaxParts> open_;
};

std::atomic<bool> has_pool = false;

// Never destroyed, since its workers run until the process ends. A forked child has none of them,
// so it abandons its copy. The storage is static, so that making the pool cannot fail.
Pool& ThePool() {
  static Pool* pool = [] {
    alignas(Pool) static std::array<std::byte, sizeof(Pool)> storage;
    pthread_atfork(nullptr, nullptr, [] { pool = new (storage.data()) Pool; });
    has_pool = true;
    return new (storage.data()) Pool;
  }();
  return *pool;
}

std::atomic<int> thread_count = 0;

}  // namespace

int ThreadCount() {
  if (thread_count.load(std::memory_order_relaxed) == 0) SetThreadCount(AvailableCpus());
  return thread_count.load(std::memory_order_relaxed);
}

void SetThreadCount(int count) { thread_count = std::clamp(count, 1, kMaxThreads); }

void ParallelFor(int threads, int parts, absl::FunctionRef<void(int)> task) {
  threads = std::min({threads, parts, kMaxThreads});
  if (threads > 1 && parts <= kMaxParts && ThePool().Run(threads, parts, task)) return;
  for (int part = 0; part < parts; ++part) task(part);
}

void PutWorkersToSleep() { ThePool().Rest(); }

void StopWorkers() {
  if (has_pool) ThePool().Stop();
}

}  // namespace stillframe::runtime
