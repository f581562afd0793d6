#include "runtime/kernels/inner_loops.h"

#include <emmintrin.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "runtime/kernels/aligned_operand.h"
#include "runtime/math/fp_errors.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

using Pointers = std::array<char*, InnerLoop::kMostArrays>;

struct Batches {
  const InnerLoop& loop;
  int64_t rank;
  const int64_t* extents;
  std::array<const int64_t*, InnerLoop::kMostArrays> strides = {};
  // The extents and strides to pass to the loop, which runs the last batch axis itself.
  absl::InlinedVector<intptr_t, 8> loop_extents = {};
  absl::InlinedVector<intptr_t, 16> loop_strides = {};

  uint32_t Run(int64_t axis, Pointers pointers) const {
    if (axis + 1 >= rank) {
      loop.function(pointers.data(), loop_extents.data(), loop_strides.data(), loop.data);
      return TakeLibraryFpErrors();
    }
    uint32_t errors = 0;
    for (int64_t i = 0; i < extents[axis]; ++i) {
      errors |= Run(axis + 1, pointers);
      for (int array = 0; array < loop.array_count; ++array)
        pointers[array] += strides[array][axis];
    }
    return errors;
  }
};

// The FFT loop processes up to this many rows in one vector. Parts start at multiples of it, so
// that each row is computed just as it would be on one thread.
constexpr int64_t kRowsAtOnce = 8;

bool HasLimit(int resource) {
  rlimit limit = {};
  return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

// A loop that runs out of memory takes the GIL to report it, and a worker thread would deadlock if
// the caller held the GIL. So transforms run in parallel only if there is ample room for the plans
// and the scratch rows of all threads.
bool HasRoomForThreads(int64_t points, int threads) {
  if (points <= tuning::kFewFourierPoints && !HasLimit(RLIMIT_AS) && !HasLimit(RLIMIT_DATA))
    return true;
  const size_t bytes =
      ((points * tuning::kHeadroomPerFourierPoint) + tuning::kHeadroomPerFourierThread) * threads;
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;
}

// Returns nothing if memory has run out, which `errno` shows. The loop's own report is lost on a
// worker thread, and an iteration of a parallel loop may be running on one too.
std::optional<uint32_t> RunTransforms(const Batches& batches, const Pointers& pointers) {
  TakeLibraryFpErrors();
  errno = 0;
  const uint32_t errors = batches.Run(0, pointers);
  return errno == ENOMEM ? std::nullopt : std::optional(errors);
}

std::optional<uint32_t> RunInParts(const Batches& whole, const Pointers& pointers, int threads) {
  const int64_t unit = whole.rank == 1 ? kRowsAtOnce : 1;
  const int64_t units = whole.extents[0] / unit;
  const auto parts = static_cast<int>(std::clamp<int64_t>(units, 1, threads));
  std::atomic<uint32_t> errors = 0;
  std::atomic<bool> has_failed = false;
  ParallelFor(threads, parts, [&](int part) {
    const int64_t first = units * part / parts * unit;
    absl::InlinedVector<int64_t, 4> extents(whole.extents, whole.extents + whole.rank);
    extents[0] = (part + 1 == parts ? extents[0] : units * (part + 1) / parts * unit) - first;
    Batches batches = whole;
    batches.extents = extents.data();
    batches.loop_extents[0] = extents.back();
    Pointers moved = pointers;
    for (int array = 0; array < whole.loop.array_count; ++array)
      moved[array] += first * whole.strides[array][0];
    const std::optional<uint32_t> own = RunTransforms(batches, moved);
    errors |= own.value_or(0);
    if (!own.has_value()) has_failed = true;
  });
  return has_failed ? std::nullopt : std::optional(errors.load());
}

template <typename T>
uint32_t CallLoopAt(const InnerLoop* loop, char* const* arrays, std::span<const uint16_t> places) {
  // The arrays are padded, since NumPy's loops may treat adjacent arrays as overlapping.
  std::array<std::array<T, tuning::kTileLength + 16>, 3> packed;  // NOLINT(*-member-init)
  std::array<char*, 3> pointers = {};
  const int result = loop->array_count - 1;
  for (int array = 0; array <= result; ++array) {
    pointers[array] = reinterpret_cast<char*>(packed[array].data());
    for (size_t i = 0; array < result && i < places.size(); ++i)
      std::memcpy(&packed[array][i], arrays[array] + (places[i] * sizeof(T)), sizeof(T));
  }
  const uint32_t errors = CallLoop(loop, pointers.data(), std::ssize(places));
  for (size_t i = 0; i < places.size(); ++i)
    std::memcpy(arrays[result] + (places[i] * sizeof(T)), &packed[result][i], sizeof(T));
  return errors;
}

}  // namespace

uint32_t CallLoop(const InnerLoop* loop, char** arrays, int64_t count) {
  const uint32_t before = TakeFpErrors();
  TakeX87Errors();
  loop->function(arrays, &count, loop->item_sizes.data(), loop->data);
  return before | TakeX87Errors();
}

uint32_t CallLoopWhere(const InnerLoop* loop, char** arrays, int64_t count, const uint8_t* mask) {
  std::array<uint16_t, tuning::kTileLength> places;  // NOLINT(*-member-init)
  int64_t chosen = 0;
  for (int64_t first = 0; first < count; first += 64) {
    uint64_t bits = 0;
    for (int64_t part = 0; part < 64; part += 16) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(mask + first + part));
      bits |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_slli_epi16(bytes, 7))) << part;
    }
    if (count - first < 64) bits &= (uint64_t{1} << (count - first)) - 1;
    for (; bits != 0; bits &= bits - 1) places[chosen++] = first + std::countr_zero(bits);
  }
  if (chosen == 0) return 0;
  if (chosen == count) return CallLoop(loop, arrays, count);
  const std::span selected(places.data(), chosen);
  return loop->item_sizes[0] == sizeof(float) ? CallLoopAt<float>(loop, arrays, selected)
                                              : CallLoopAt<double>(loop, arrays, selected);
}

int64_t CallCoreLoop(CallContext* context, const int64_t* arguments, int64_t /*site*/) {
  Batches batches = {*std::bit_cast<const InnerLoop*>(arguments[0]), arguments[2], arguments + 3};
  const int64_t rank = batches.rank;
  const int64_t* core = batches.extents + rank + 1;
  const int64_t* next = core + core[-1];
  batches.loop_extents.push_back(rank > 0 ? batches.extents[rank - 1] : 1);
  batches.loop_extents.insert(batches.loop_extents.end(), core, next);

  const bool is_fourier = (arguments[1] & kIsFourier) != 0;
  const auto order = static_cast<double>(core[0]);
  double steps = is_fourier ? 4 * std::log2(order + 1) : order * order;
  for (const int64_t* extent = batches.extents; extent != next; ++extent) {
    if (extent != core - 1) steps *= static_cast<double>(*extent);
  }
  if (steps == 0) return 0;

  Pointers pointers;
  std::vector<AlignedCopy> copies;
  context->Flush();
  batches.loop_strides.resize(batches.loop.array_count);
  for (int array = 0; array < batches.loop.array_count; ++array, next += 2 + (2 * next[0])) {
    pointers[array] = std::bit_cast<char*>(next[1]);
    const int64_t* strides = next + 2;
    const auto axes = static_cast<size_t>(next[0]);
    const int64_t item_size = batches.loop.item_sizes[array];
    if (!IsAlignedOperand(pointers[array], {strides, axes}, item_size)) {
      copies.resize(batches.loop.array_count);
      if (!copies[array].Replace(pointers[array], strides, {strides + axes, axes}, item_size))
        return -1;
    }
    batches.strides[array] = strides;
    if (rank > 0) batches.loop_strides[array] = strides[rank - 1];
    batches.loop_strides.insert(batches.loop_strides.end(), strides + rank, strides + next[0]);
  }
  const auto work = static_cast<int64_t>(std::min(20'000 + (4 * steps), 1e15));
  is_fourier ? context->NoteWork(work) : context->NoteWorkOfLibrary(work);
  const bool is_shared = is_fourier && rank > 0 && work >= tuning::kLeastFourierWorkForThreads &&
                         context->threads() > 1 &&
                         HasRoomForThreads(std::max(core[0], core[1]), context->threads());
  std::optional<uint32_t> errors;
  if (is_shared) {
    errors = RunInParts(batches, pointers, context->threads());
  } else if (is_fourier) {
    errors = RunTransforms(batches, pointers);
  } else {
    TakeLibraryFpErrors();
    errors = batches.Run(0, pointers);
  }
  if (context->TakeForeignError() || !errors.has_value()) return -1;
  return (*errors & arguments[1]) == 0 ? work : -1;
}

}  // namespace stillframe::runtime
