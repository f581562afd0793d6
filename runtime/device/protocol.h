// Defines the messages between the host and the NPU's firmware, which both include this header.
//
// The host sends a `Command`, and a running program sends a `Report` when it finishes or has a
// request. Structs go over the stream as they are. Both sides are little-endian, and addresses on
// the device have 32 bits.
#pragma once

#include <cstdint>

namespace stillframe::runtime::protocol {

inline constexpr int kVectorBytes = 128;
inline constexpr uint32_t kDataBytes = 1 << 30;
inline constexpr uint32_t kCodeBytes = 128 << 20;
inline constexpr int kMostAxes = 128;
// The size of each `DType`. The firmware cannot include the header that defines those.
inline constexpr uint8_t kItemSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2, 8, 16};

// What a `Command` asks for. The names in the comments are its members.
enum class Order : uint32_t {
  // Allocates `first` bytes that belong to the block at `address`, if that is not 0. The reply is
  // the new block's address, or 0 if there is no room.
  kAllocate,
  // The same, in executable memory.
  kAllocateCode,
  // Frees the block at `address`, and all the blocks that belong to it.
  kFree,
  // Writes runs of `first` bytes along `second` axes, starting at `address`. The command is
  // followed by an `Axis` for each axis, and then by the data.
  kWrite,
  // The same as `kWrite`, except that the device replies with the data.
  kRead,
  // Runs the program at `address`, with its inputs at `first` and its outputs at `second`. `third`
  // has the arithmetic errors that stop it.
  kCall,
  // Answers a program's request with `first`. Until then, the device carries out other commands.
  kResume,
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

// What a `Report` is about. The comments list its values. A negative answer to a request makes the
// program leave its region.
enum class Topic : uint32_t {
  kFinished,  // The exit that was taken. This report gets no answer.
  kPoll,      // The argument for `CallContext::Poll`.
  kLongWork,  // The work of a kernel that is about to run, for which the host extends its timeout.
  kErrors,    // The error site, and the arithmetic errors.
  kResult,    // The site, a `Pole`, and the bits of two operands and a result that is not finite.
  kPiece,     // The number of a piece for the CPU to run, and the address of its slots.
};

// What a running program tells the host.
struct Report {
  Topic topic;
  uint32_t packets;  // These two count from when the program was last started or resumed.
  uint32_t vector_instructions;
  uint32_t unused;
  int64_t values[5];
};

// The header of an array that a program has allocated. Its shape and its strides follow, in 64 bits
// each. Compiled code reads the first two members at the same offsets as in a `Buffer`.
struct ArrayRecord {
  uint64_t data;
  int64_t bytes;
  int32_t references;
  int32_t dtype;
  int64_t rank;
};

}  // namespace stillframe::runtime::protocol
