// The interface to a processor that has memory of its own and runs compiled regions.
//
// The host allocates blocks, copies arrays into them and launches a program. It then waits for
// events, and answers the program's requests until it finishes. `NpuDevice` and `CpuDevice`
// implement this.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/call_context.h"
#include "runtime/device/protocol.h"
#include "runtime/kernels/strided.h"

namespace stillframe::runtime {

using Address = uint64_t;

// Code that has been loaded on a device. Destroying it frees the code.
class Program {
 public:
  virtual ~Program() = default;
};

// Says that a program has finished or has a request. `protocol::Topic` lists the values.
struct Event {
  protocol::Topic topic;
  std::array<int64_t, 5> values;
};

// Only one thread may use a device at a time. A lack of memory is reported as `ResourceExhausted`.
// After any other failure, everything on the device is lost.
class Device {
 public:
  virtual ~Device() = default;

  // Unless `owner` is 0, it is another block, and freeing that frees the new block too.
  virtual absl::StatusOr<Address> Allocate(int64_t bytes, Address owner) = 0;
  virtual void Free(Address block) = 0;

  // The array has the same strides on both sides, and its first element at `address`.
  virtual absl::Status CopyIn(Address address, const Strided& array) = 0;
  virtual absl::Status CopyOut(const Strided& array, Address address) = 0;

  // `code` must come from the compiler for this device.
  virtual absl::StatusOr<std::unique_ptr<Program>> Load(std::string_view code) = 0;

  // Starts the program, with slots as for a `RegionFunction`. `inputs` must be the start of a
  // block, which becomes the owner of whatever the program allocates and does not free.
  virtual absl::Status Launch(const Program& program, CallContext& context, Address inputs,
                              Address outputs) = 0;
  // Waits for the next event. If the previous event was a request, `answer` is sent in reply first.
  virtual absl::StatusOr<Event> Wait(int32_t answer) = 0;

  // These copy contiguous bytes.
  absl::Status Write(Address address, const void* data, int64_t bytes) {
    const int64_t stride = 1;
    return bytes == 0 ? absl::OkStatus()
                      : CopyIn(address, {const_cast<char*>(static_cast<const char*>(data)), &bytes,
                                         &stride, 1, 1});
  }
  absl::Status Read(void* data, Address address, int64_t bytes) {
    const int64_t stride = 1;
    return bytes == 0 ? absl::OkStatus()
                      : CopyOut({static_cast<char*>(data), &bytes, &stride, 1, 1}, address);
  }
};

// Frees a block when it goes out of scope.
class OwnedBlock {
 public:
  OwnedBlock(Device& device, Address block) : device_(device), block_(block) {}
  OwnedBlock(const OwnedBlock&) = delete;
  OwnedBlock& operator=(const OwnedBlock&) = delete;
  ~OwnedBlock() { device_.Free(block_); }

 private:
  Device& device_;
  Address block_;
};

}  // namespace stillframe::runtime
