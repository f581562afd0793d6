// The stack on which a gradient's forward sweep leaves what its backward sweep needs.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/memory/buffers.h"

namespace stillframe::runtime {

class CallContext;

// The attribute of a `kTape` operation.
enum class TapeAction : int64_t {
  kLimit,   // A push that passes so many bytes fails.
  kPush,    // Its operands. An array is not copied, but kept alive.
  kPop,     // Its results.
  kBytes,   // Gives all that the tape keeps.
  kMark,    // Gives the place of the top.
  kRewind,  // Drops all that is above such a place.
};

class Tape {
 public:
  explicit Tape(BufferSet& buffers) : buffers_(buffers) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  // Of the slots, the first `buffers` are handles. Returns a negative number on a failure.
  int64_t Push(const int64_t* slots, int64_t count, int64_t buffers);
  void Pop(CallContext& context, int64_t* slots, int64_t count);
  int64_t Act(CallContext& context, TapeAction action, int64_t operand);

 private:
  struct Held {
    size_t slot;
    Buffer* buffer;
  };

  int64_t Bytes() const { return array_bytes_ + static_cast<int64_t>(sizeof(int64_t) * top_); }
  void LetGoAbove(bool releases, absl::FunctionRef<void()> flush_batch);

  BufferSet& buffers_;
  std::vector<int64_t> slots_;
  size_t top_ = 0;
  std::vector<Held> held_;
  int64_t array_bytes_ = 0;
  int64_t limit_ = INT64_MAX;
};

// The buffer that has the derivatives for this one's elements, at the same offsets. It starts as
// zeros, and lives as long. Returns a new reference, or null if there is no memory.
Buffer* ShadowOf(CallContext* context, Buffer* buffer);

}  // namespace stillframe::runtime
