// Implements platform.h for `qemu-hexagon`. There the firmware is a Linux process with no C
// library, whose standard input is a socket to the host.
#include "runtime/device/firmware/platform.h"

namespace stillframe::firmware {
namespace {

enum class Call : int { kRead = 63, kWrite = 64, kExit = 94, kPrctl = 167, kMmap = 222 };

int32_t System(Call call, int32_t a, int32_t b = 0, int32_t c = 0, int32_t d = 0, int32_t e = 0) {
  register int32_t r0 asm("r0") = a;
  register int32_t r1 asm("r1") = b;
  register int32_t r2 asm("r2") = c;
  register int32_t r3 asm("r3") = d;
  register int32_t r4 asm("r4") = e;
  register int32_t r5 asm("r5") = 0;
  register auto r6 asm("r6") = static_cast<int32_t>(call);
  asm volatile("trap0(#1)"
               : "+r"(r0)
               : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r6)
               : "memory");
  return r0;
}

[[noreturn]] void Quit() {
  while (true) System(Call::kExit, 0);
}

// Returns how many bytes it has moved, at least one.
uint32_t Move(Call call, const char* data, uint32_t bytes) {
  constexpr int32_t kInterrupted = -4;
  int32_t moved = kInterrupted;
  while (moved == kInterrupted) moved = System(call, 0, reinterpret_cast<intptr_t>(data), bytes);
  if (moved <= 0) Quit();
  return moved;
}

// Buffers short transfers, so that several of them share a system call.
struct Queue {
  static constexpr uint32_t kBytes = 16 << 10;
  static constexpr uint32_t kLongRun = 256;

  char bytes[kBytes];
  uint32_t begin;
  uint32_t end;
};
Queue incoming;
Queue outgoing;

void SendNow(const char* data, uint32_t bytes) {
  for (uint32_t done = 0; done < bytes;) done += Move(Call::kWrite, data + done, bytes - done);
}

}  // namespace

void Receive(void* data, uint32_t bytes) {
  auto* next = static_cast<char*>(data);
  for (const char* end = next + bytes; next != end;) {
    if (incoming.begin != incoming.end) {
      *next++ = incoming.bytes[incoming.begin++];
    } else if (static_cast<uint32_t>(end - next) >= Queue::kLongRun) {
      next += Move(Call::kRead, next, end - next);
    } else {
      incoming.begin = 0;
      incoming.end = Move(Call::kRead, incoming.bytes, 2 * Queue::kLongRun);
    }
  }
}

void Send(const void* data, uint32_t bytes) {
  const auto* from = static_cast<const char*>(data);
  if (bytes >= Queue::kLongRun || outgoing.end + bytes > Queue::kBytes) Flush();
  if (bytes >= Queue::kLongRun) return SendNow(from, bytes);
  for (uint32_t i = 0; i < bytes; ++i) outgoing.bytes[outgoing.end++] = from[i];
}

void Flush() {
  SendNow(outgoing.bytes, outgoing.end);
  outgoing.end = 0;
}

char* Reserve(uint32_t bytes, bool is_executable) {
  constexpr int32_t kPrivateAnonymousUnreserved = 0x4022;
  const int32_t address =
      System(Call::kMmap, 0, bytes, is_executable ? 7 : 3, kPrivateAnonymousUnreserved, -1);
  if (address < 0 && address > -4096) Quit();
  return reinterpret_cast<char*>(address);
}

// The emulator notices writes to code by itself.
void InvalidateInstructionCache() {}

// The assembler does not know the counter registers c20 and c22, so the instructions are encoded by
// hand.
Counters ReadCounters() {
  register uint32_t packets asm("r0");
  register uint32_t vector_instructions asm("r1");
  asm volatile(".word 0x6a14c000\n.word 0x6a16c001" : "=r"(packets), "=r"(vector_instructions));
  return {packets, vector_instructions};
}

[[noreturn]] void Start() asm("_start");
void Start() {
  constexpr int32_t kSignalOnParentsDeath = 1;
  constexpr int32_t kKill = 9;
  System(Call::kPrctl, kSignalOnParentsDeath, kKill);
  Serve();
}

}  // namespace stillframe::firmware
