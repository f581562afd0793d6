// Counts the work that a device has done, for statistics. Under emulation, time says little about
// the real processor, so the counts of instructions are the measure of speed.
#pragma once

#include <cstdint>

namespace stillframe::runtime {

struct DeviceCounts {
  int64_t launches = 0;
  int64_t bytes_to_device = 0;  // Only the data of arrays counts.
  int64_t packets = 0;          // A packet is a group of instructions that Hexagon issues together.
  int64_t vector_instructions = 0;

  void AddChange(const DeviceCounts& before, const DeviceCounts& after) {
    launches += after.launches - before.launches;
    bytes_to_device += after.bytes_to_device - before.bytes_to_device;
    packets += after.packets - before.packets;
    vector_instructions += after.vector_instructions - before.vector_instructions;
  }
};

}  // namespace stillframe::runtime
