// Declares all that the firmware needs from the machine that it runs on.
//
// linux_platform.cc implements it for the emulator. A port to a real device replaces that file.
#pragma once

#include <cstdint>

namespace stillframe::firmware {

// These use a reliable stream of bytes to and from the host. If the host is gone, they never
// return.
void Receive(void* data, uint32_t bytes);
void Send(const void* data, uint32_t bytes);
// `Send` may hold data back until this is called.
void Flush();

// Returns page-aligned memory.
char* Reserve(uint32_t bytes, bool is_executable);
// Invalidates the instruction cache. It is called between writing code and running it.
void InvalidateInstructionCache();

// The processor's running counts, which may wrap around.
struct Counters {
  uint32_t packets;
  uint32_t vector_instructions;
};
Counters ReadCounters();

// The platform calls this once, with HVX in its 128-byte mode.
[[noreturn]] void Serve();

}  // namespace stillframe::firmware
