// Manages the memory of the arrays that compiled code allocates during one call.
//
// Compiled code counts references to each buffer, so that a dead temporary's memory can be reused
// at once. The memory of an array that leaves the region passes to the host without a copy.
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

// Compiled code accesses `data`, `capacity`, `references` and `start` directly, and expects `data`
// to come first.
struct Buffer {
  char* data = nullptr;
  size_t capacity = 0;
  int64_t references = 0;
  // These two keep their values when the memory passes to the host, because offsets into the shadow
  // are still measured from them.
  char* start = nullptr;
  size_t bytes = 0;
  void* owner = nullptr;     // The host's array, if that owns the memory.
  Buffer* shadow = nullptr;  // See `ShadowOf`. This buffer holds a reference to it.
  int64_t holds = 0;         // How many of the references belong to the tape.
  bool is_reserved = false;  // See `Reserve`.
  DType dtype = DType::kFloat64;
  // The layout of the array that was allocated, which becomes the `base` of its views.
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

  // Returns a buffer with one reference, or null if there is not enough memory. A deferred kernel
  // may still use a dead buffer, so `flush_batch` is called before one is cleared or freed.
  Buffer* AllocateBytes(size_t bytes, bool zeroed, bool reuses,
                        absl::FunctionRef<void()> flush_batch);
  // Allocates a buffer that is dedicated to one allocation site. Compiled code reuses it without a
  // call whenever it is idle and still has its memory. `buffer` is the site's variable, and must be
  // null or idle.
  Buffer* Reserve(Buffer*& buffer, size_t bytes);
  // Gives back the memory of large buffers that nothing uses.
  void FreeLargeIdle();
  bool has_used_pool() const { return has_used_pool_; }

  // A buffer with one reference that stands for an array of the host's.
  Buffer* Wrap(void* owner);

  // An array of the host's is in use while a buffer that stands for it has references.
  bool IsInUse(const void* owner) const;
  void ForEachOwnerInUse(absl::FunctionRef<void(void*)> visit) const;

  static void Retain(Buffer* buffer) { ++buffer->references; }
  static void Release(Buffer* buffer) {
    if (--buffer->references == 0 && buffer->shadow != nullptr)
      Release(std::exchange(buffer->shadow, nullptr));
  }

  // The tape may hold a great many buffers, so they are taken out of the list that each allocation
  // searches. As they come back, idle ones are freed now and then, after a call of `flush_batch`.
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
