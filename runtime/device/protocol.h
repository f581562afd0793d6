// What the host and the NPU's firmware say to each other. Both are little-endian, and addresses on
// the device have 32 bits.
#pragma once

#include <cstdint>

namespace stillframe::runtime::protocol {

inline constexpr int kVectorBytes = 128;
inline constexpr uint32_t kDataBytes = 1 << 30;
inline constexpr uint32_t kCodeBytes = 128 << 20;
inline constexpr int kMostAxes = 128;
// By `DType`, whose header the firmware cannot include.
inline constexpr uint8_t kItemSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2, 8, 16};

enum class Order : uint32_t {
  kAllocate,      // `first` bytes that belong to the block at `address`. Answered by an address.
  kAllocateCode,  // Likewise.
  kFree,          // With all that belongs to it.
  kWrite,   // Runs of `first` bytes along `second` axes. The `Axis` records follow, then the runs.
  kRead,    // Likewise, but answered by the runs.
  kCall,    // With inputs at `first`, outputs at `second` and stopping errors in `third`.
  kResume,  // Answers a request with `first`. Until then, the device takes other orders.
};

struct Command {
  Order order;
  uint32_t address;
  uint32_t first;
  uint32_t second;
  uint32_t third;
};

struct Axis {
  uint32_t extent;
  uint32_t stride;
};

// Each lists its values. A negative answer makes the program leave.
enum class Topic : uint32_t {
  kFinished,  // The exit. It gets no answer.
  kPoll,      // Whether leaving keeps the loop's work.
  kLongWork,  // The work that is about to be done in silence.
  kErrors,    // The site and the errors.
  kResult,    // The site, a `Pole`, and the bits of two operands and a result that is not finite.
  kPiece,     // The number of a piece of the program that the CPU runs, and where its slots are.
};

// What a running program tells the host.
struct Report {
  Topic topic;
  uint32_t packets;  // These two count from the last report.
  uint32_t vector_instructions;
  uint32_t unused;
  int64_t values[5];
};

// An array that a program has allocated. Its shape and its strides follow, in 64 bits each.
// Compiled code reads the first two members, as it does those of a `Buffer`.
struct ArrayRecord {
  uint64_t data;
  int64_t bytes;
  int32_t references;
  int32_t dtype;
  int64_t rank;
};

}  // namespace stillframe::runtime::protocol
