// Memory for array data. A block can outlive the call that made it: arrays that are returned to the
// host own their block, and free or resize it through these functions.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stillframe::runtime {

inline constexpr size_t kDataAlignment = 64;

// Each returns null when there is not enough memory. See pool.h.
void* AllocateData(size_t bytes, bool zeroed, bool is_pooled = false);
void* ResizeData(void* data, size_t bytes);

void FreeData(void* data);

// How many blocks this thread has allocated.
int64_t DataAllocationCount();

}  // namespace stillframe::runtime
