// All that the firmware needs of the machine that it runs on. A port supplies these.
#pragma once

#include <cstdint>

namespace stillframe::firmware {

// A reliable stream of bytes to and from the host. If the host is gone, they do not return.
void Receive(void* data, uint32_t bytes);
void Send(const void* data, uint32_t bytes);
// Nothing that was sent need arrive before this.
void Flush();

// Memory that starts on a page.
char* Reserve(uint32_t bytes, bool is_executable);
// Called between writing code and running it.
void ForgetInstructions();

// They may wrap.
struct Counters {
  uint32_t packets;
  uint32_t vector_instructions;
};
Counters ReadCounters();

// The platform calls this once, with HVX in its 128-byte mode.
[[noreturn]] void Serve();

}  // namespace stillframe::firmware
