// Implements the tape of reverse-mode differentiation: a stack on which the forward sweep leaves
// the primal values that the backward sweep needs.
//
// The tape counts the memory that it keeps alive. A gradient that passes its budget fails, and can
// then be compiled again with checkpoints.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/memory/buffers.h"

namespace stillframe::runtime {

class CallContext;

// The attribute of a `kTape` operation.
enum class TapeAction : int64_t {
  kLimit,   // Sets the budget in bytes. A push that passes it fails.
  kPush,    // Pushes the operands. An array is not copied, but kept alive.
  kPop,     // Pops the results.
  kBytes,   // Returns how many bytes the tape keeps alive.
  kMark,    // Returns the position of the top.
  kRewind,  // Drops everything above such a position.
};

class Tape {
 public:
  explicit Tape(BufferSet& buffers) : buffers_(buffers) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  // The first `buffers` slots are buffer handles. Returns a negative number if memory has run out
  // or the budget is passed.
  int64_t Push(const int64_t* slots, int64_t count, int64_t buffers);
  // The tape's references to the popped buffers pass to the caller.
  void Pop(CallContext& context, int64_t* slots, int64_t count);
  // Carries out any action other than a push or a pop.
  int64_t Act(CallContext& context, TapeAction action, int64_t operand);

 private:
  struct Held {
    size_t slot;
    Buffer* buffer;
  };

  int64_t Bytes() const { return array_bytes_ + static_cast<int64_t>(sizeof(int64_t) * top_); }
  void DropHeldAboveTop(bool releases, absl::FunctionRef<void()> flush_batch);

  BufferSet& buffers_;
  std::vector<int64_t> slots_;
  size_t top_ = 0;
  std::vector<Held> held_;
  int64_t array_bytes_ = 0;
  int64_t limit_ = INT64_MAX;
};

// Returns the buffer that holds the derivatives for this one's elements, at the same offsets. It
// starts as zeros, and lives as long as `buffer`. The result is a new reference, or null if memory
// has run out.
Buffer* ShadowOf(CallContext* context, Buffer* buffer);

}  // namespace stillframe::runtime
