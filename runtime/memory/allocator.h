// Allocates aligned memory for array data.
//
// A block can outlive the call that made it: an array that is returned to the host owns its block,
// and frees or resizes it through these functions.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stillframe::runtime {

inline constexpr size_t kDataAlignment = 64;

// These return null if there is not enough memory. With `is_pooled`, a large block comes from the
// pool and goes back to it when it is freed (see pool.h).
void* AllocateData(size_t bytes, bool zeroed, bool is_pooled = false);
void* ResizeData(void* data, size_t bytes);

void FreeData(void* data);

// How many blocks this thread has allocated.
int64_t DataAllocationCount();

}  // namespace stillframe::runtime
