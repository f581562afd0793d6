// What the examples in C are called with: NumPy's arguments, flattened, in C order.
#pragma once

#include <stdint.h>

typedef struct {
  int32_t offset;  // From this record.
  int32_t shape[4];
} Argument;

static inline const void* data_of(const Argument* argument) {
  return (const char*)argument + argument->offset;
}

// Both blocks are aligned for vectors, and large enough.
void run(const Argument* arguments, void* restrict output, char* restrict scratch);
