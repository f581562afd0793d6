// What the monitor gives a program. A program is linked with no knowledge of the monitor, holds no
// address, and runs wherever it is put.
#pragma once

#include <cstdint>

#include "runtime/device/protocol.h"

namespace stillframe::firmware {

struct Context {
  // What is not freed goes with the call's inputs. Returns null if there is no room.
  void* (*allocate)(uint32_t bytes, Context* context);
  void (*free)(void* data);
  // Returns the host's answer.
  int32_t (*ask)(runtime::protocol::Report& report);

  void* inputs;
  uint32_t stopping_errors;
};

// The start of a program. Returns its exit.
using Entry = int32_t (*)(Context* context, void* inputs, void* outputs);

}  // namespace stillframe::firmware
