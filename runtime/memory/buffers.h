// The arrays that compiled code allocates during one call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "runtime/dtype.h"

namespace stillframe::runtime {

// Compiled code reads `data`, which therefore comes first, `capacity`, `references` and `start`.
struct Buffer {
  char* data = nullptr;
  size_t capacity = 0;
  int64_t references = 0;
  // These two stay when the memory passes to the host, since a shadow has the same offsets.
  char* start = nullptr;
  size_t bytes = 0;
  void* owner = nullptr;     // The host's array, if the memory is that one's.
  Buffer* shadow = nullptr;  // See `ShadowOf`. This has a reference to it.
  int64_t holds = 0;         // How many of its references are a tape's.
  bool is_reserved = false;  // See `Reserve`.
  DType dtype = DType::kFloat64;
  // Of the array that was allocated, which is the `base` of its views.
  absl::InlinedVector<int64_t, 4> shape;
  absl::InlinedVector<int64_t, 4> strides;

  // The array may be returned and live long, so it does not get a much larger block.
  bool Fits(size_t bytes) const { return capacity >= bytes && capacity <= (2 * bytes) + 256; }
};

// An argument's memory belongs to the host. Compiled code names it by an odd number where a
// `Buffer*` would stand, and counts no references to it.
constexpr int64_t BorrowedHandle(int input) { return (int64_t{input} * 2) + 1; }
constexpr bool IsBorrowed(int64_t handle) { return (handle & 1) != 0; }
constexpr int BorrowedInput(int64_t handle) { return static_cast<int>(handle / 2); }

// Owns every buffer of a call, so an exit from compiled code releases nothing itself. A buffer
// whose last reference is dropped keeps its memory for the next allocation that fits, which makes a
// temporary in a loop cost no `malloc` and no page fault.
class BufferSet {
 public:
  BufferSet() = default;
  BufferSet(const BufferSet&) = delete;
  BufferSet& operator=(const BufferSet&) = delete;
  ~BufferSet();

  // Returns a buffer with one reference, or null if it is too large. `flush_batch` is called before
  // the memory of a dead buffer is cleared or freed.
  Buffer* AllocateBytes(size_t bytes, bool zeroed, bool reuses,
                        absl::FunctionRef<void()> flush_batch);
  // Likewise, one that serves a single place in the code, which takes it again by itself whenever
  // it is idle and has its memory. `buffer` is that place's, and must be null or idle.
  Buffer* Reserve(Buffer*& buffer, size_t bytes);
  // Gives back the memory of large buffers that nothing uses.
  void FreeLargeIdle();
  bool has_used_pool() const { return has_used_pool_; }

  // A buffer with one reference that stands for an array of the host's.
  Buffer* Wrap(void* owner);

  bool IsInUse(const void* owner) const;
  void ForEachOwnerInUse(absl::FunctionRef<void(void*)> visit) const;

  static void Retain(Buffer* buffer) { ++buffer->references; }
  static void Release(Buffer* buffer) {
    if (--buffer->references == 0 && buffer->shadow != nullptr)
      Release(std::exchange(buffer->shadow, nullptr));
  }

  // A tape may hold a great many, which each allocation would otherwise look through. As they come
  // back, those that are idle are freed now and then; for `flush_batch`, see above.
  void SetAside(Buffer* buffer);
  void TakeBack(Buffer* buffer, absl::FunctionRef<void()> flush_batch);

  // Passes the memory to the caller, who frees it with `FreeData`.
  static void Detach(Buffer* buffer);

 private:
  // Gives memory to a buffer that has none.
  Buffer* Fill(Buffer* buffer, size_t bytes, bool zeroed, bool reuses);
  void Destroy(Buffer* buffer);
  Buffer* FindIdle(size_t bytes);
  void FreeIdle();

  bool has_used_pool_ = false;
  size_t count_to_trim_at_ = 0;
  Buffer first_;  // Most calls allocate one array.
  absl::InlinedVector<Buffer*, 8> buffers_ = {&first_};
  std::vector<Buffer*> reserved_;
};

}  // namespace stillframe::runtime
