// Calls `run` under the emulator with no C library, and prints its packets and then its output.
#include "harness.h"

__asm__(".data\n.p2align 7\narguments: .incbin \"arguments.bin\"\n.text");
extern const Argument arguments[];

static _Alignas(128) char output[OUTPUT_BYTES];
static _Alignas(128) char scratch[1 << 24];

static int32_t call_linux(int32_t number, int32_t first, const void* data, int32_t bytes) {
  register int32_t r0 __asm__("r0") = first;
  register const void* r1 __asm__("r1") = data;
  register int32_t r2 __asm__("r2") = bytes;
  register int32_t r6 __asm__("r6") = number;
  __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r6) : "memory");
  return r0;
}

static uint32_t packets(void) {
  register uint32_t count __asm__("r0");
  __asm__ volatile(".word 0x6a14c000" : "=r"(count) : : "memory");  // r0 = c20
  return count;
}

void _start(void) {
  enum { kWrite = 64, kExit = 94 };
  const uint32_t before = packets();
  run(arguments, output, scratch);
  const uint32_t count = packets() - before;
  call_linux(kWrite, 1, &count, sizeof(count));
  call_linux(kWrite, 1, output, sizeof(output));
  call_linux(kExit, 0, 0, 0);
}
