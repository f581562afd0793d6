// Implements `Device` for a Hexagon processor, by sending the commands of protocol.h to its
// firmware.
//
// An object stands for one run of the firmware. After the first failure of the transport, every
// call fails, and npu.h starts a new device.
#pragma once

#include <unistd.h>

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/device/counts.h"
#include "runtime/device/device.h"
#include "runtime/device/transport.h"

namespace stillframe::runtime {

// A reference-counted block that any thread may release at any time, without holding the NPU's
// lock. The block is freed when the next command is sent.
using SharedBlock = std::shared_ptr<const Address>;

// How many bytes a copy of the array transfers.
int64_t BytesToMove(const Strided& array);

class NpuDevice final : public Device, public std::enable_shared_from_this<NpuDevice> {
 public:
  NpuDevice(std::unique_ptr<Transport> transport, Seconds timeout)
      : transport_(std::move(transport)), timeout_(timeout) {}

  absl::StatusOr<Address> Allocate(int64_t bytes, Address owner) override;
  void Free(Address block) override;
  absl::Status CopyIn(Address address, const Strided& array) override;
  absl::Status CopyOut(const Strided& array, Address address) override;
  absl::StatusOr<std::unique_ptr<Program>> Load(std::string_view code) override;
  absl::Status Launch(const Program& program, CallContext& context, Address inputs,
                      Address outputs) override;
  absl::StatusOr<Event> Wait(int32_t answer) override;

  // Takes ownership of an allocated block.
  SharedBlock Adopt(Address block);
  // Whether the device has not failed and is still running.
  bool IsUsable();
  // Stops the device. This is the only way to end a program whose request cannot be answered.
  void Abandon();
  // In a forked child, forgets the parent's device without stopping it.
  void Disown();
  int process() const { return transport_ != nullptr ? transport_->process() : 0; }

  // Callers update `bytes_to_device`, since this class cannot tell arrays from other data.
  DeviceCounts counts;

 private:
  // Records the first failure and stops the device. Returns that failure from then on.
  absl::Status Check(absl::Status status);
  absl::Status Order(const protocol::Command& command);
  absl::Status Send(const void* data, size_t bytes);
  absl::Status Receive(void* data, size_t bytes, Seconds extra = {});
  absl::StatusOr<Address> Reserve(protocol::Order order, int64_t bytes, Address owner);
  absl::Status Move(protocol::Order order, Address address, const Strided& array);

  std::unique_ptr<Transport> transport_;
  Seconds timeout_;
  absl::Status failure_;
  // For each running program, the request that it is waiting on, if any. They nest when the host
  // makes another call while it serves a request.
  std::vector<std::optional<Event>> requests_;
  std::mutex mutex_;              // Guards `dropped_` alone.
  std::vector<Address> dropped_;  // The blocks to free with the next command.
  pid_t owner_ = getpid();
};

}  // namespace stillframe::runtime
