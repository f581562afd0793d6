// What a device has done.
#pragma once

#include <cstdint>

namespace stillframe::runtime {

struct DeviceCounts {
  int64_t launches = 0;
  int64_t bytes_to_device = 0;  // Of arrays.
  int64_t packets = 0;
  int64_t vector_instructions = 0;

  void AddChange(const DeviceCounts& before, const DeviceCounts& after) {
    launches += after.launches - before.launches;
    bytes_to_device += after.bytes_to_device - before.bytes_to_device;
    packets += after.packets - before.packets;
    vector_instructions += after.vector_instructions - before.vector_instructions;
  }
};

}  // namespace stillframe::runtime
