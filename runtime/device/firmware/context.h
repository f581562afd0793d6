// Defines how the monitor calls a compiled program, and the services that it offers the program.
//
// A program is linked without the monitor and may be loaded at any address, so it reaches those
// services only through the function pointers in its `Context`.
#pragma once

#include <cstdint>

#include "runtime/device/protocol.h"

namespace stillframe::firmware {

struct Context {
  // Returns null if there is no room. A block that is not freed is freed with the call's inputs.
  void* (*allocate)(uint32_t bytes, Context* context);
  void (*free)(void* data);
  // Sends a request to the host, and returns its answer.
  int32_t (*ask)(runtime::protocol::Report& report);

  void* inputs;
  uint32_t stopping_errors;
};

// The function at the start of a program's image. It returns the exit that the region has taken.
using Entry = int32_t (*)(Context* context, void* inputs, void* outputs);

}  // namespace stillframe::firmware
