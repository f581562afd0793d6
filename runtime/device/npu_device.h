// A Hexagon processor that runs the firmware, from its start to its first failure.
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

// A block that any thread may let go of, at any time. The device frees it before its next order.
using SharedBlock = std::shared_ptr<const Address>;

// What a copy of the array sends.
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

  SharedBlock Adopt(Address block);
  // Whether it has not failed, and is still there.
  bool IsUsable();
  // Stops it, for a program that is under way and cannot go on.
  void Abandon();
  void Disown();
  int process() const { return transport_ != nullptr ? transport_->process() : 0; }

  DeviceCounts counts;  // But for the bytes, since it cannot tell an array from a slot.

 private:
  absl::Status Check(absl::Status status);
  absl::Status Order(const protocol::Command& command);
  absl::Status Send(const void* data, size_t bytes);
  absl::Status Receive(void* data, size_t bytes, Seconds extra = {});
  absl::StatusOr<Address> Reserve(protocol::Order order, int64_t bytes, Address owner);
  absl::Status Move(protocol::Order order, Address address, const Strided& array);

  std::unique_ptr<Transport> transport_;
  Seconds timeout_;
  absl::Status failure_;
  // For each program that is under way, the request that it is waiting on, if any.
  std::vector<std::optional<Event>> requests_;
  std::mutex mutex_;  // Guards `dropped_` alone.
  std::vector<Address> dropped_;
  pid_t owner_ = getpid();
};

}  // namespace stillframe::runtime
