// A processor with memory of its own, that runs compiled regions.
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

// Destroying it frees the code.
class Program {
 public:
  virtual ~Program() = default;
};

// That a program has finished, or wants something of the host.
struct Event {
  protocol::Topic topic;
  std::array<int64_t, 5> values;
};

// One thread uses it at a time. A lack of memory is `ResourceExhausted`. After any other failure,
// all that was on the device is lost.
class Device {
 public:
  virtual ~Device() = default;

  // The block is freed with its owner, if it has one.
  virtual absl::StatusOr<Address> Allocate(int64_t bytes, Address owner) = 0;
  virtual void Free(Address block) = 0;

  // The array has the same strides on both sides, and its first element at `address`.
  virtual absl::Status CopyIn(Address address, const Strided& array) = 0;
  virtual absl::Status CopyOut(const Strided& array, Address address) = 0;

  // What the device's target has compiled.
  virtual absl::StatusOr<std::unique_ptr<Program>> Load(std::string_view code) = 0;

  // The slots are a `RegionFunction`'s. `inputs` is a block, and owns what the program leaves.
  virtual absl::Status Launch(const Program& program, CallContext& context, Address inputs,
                              Address outputs) = 0;
  // For the next event. `answer` is to the last, if that was a request.
  virtual absl::StatusOr<Event> Wait(int32_t answer) = 0;

  // For memory that is contiguous.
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

// Frees a block as it goes.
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
