// Provides the library's helpers for moving data with HVX vectors.
//
// HVX loads only contiguous bytes, so generated kernels and the matrix product both call these to
// pack and unpack strided items.
#pragma once

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

#include <cstdint>

#include "runtime/device/firmware/abi.h"

namespace stillframe::firmware {

using Vector = HVX_Vector;

inline Vector LoadVector(const char* address) {
  return *reinterpret_cast<const HVX_UVector*>(address);
}

inline void StoreVector(char* address, Vector vector) {
  *reinterpret_cast<HVX_UVector*>(address) = vector;
}

// Copies whole vectors, and so may overwrite up to one vector past the end of the target.
inline void CopyVectors(char* target, const char* source, int32_t bytes) {
#pragma nounroll
  for (int32_t done = 0; done < bytes; done += kVectorBytes)
    StoreVector(target + done, LoadVector(source + done));
}

// Copies `count` strided items of `size` bytes next to each other. It may write whole vectors.
void Pack(Vector* target, const char* source, int32_t stride, int32_t count,
          int32_t size) asm("sf.pack");

// Copies strided items one by one. The source and the target must not overlap.
void CopyItems(char* target, int32_t target_stride, const char* source, int32_t source_stride,
               int32_t count, int32_t size) asm("sf.copy_items");

}  // namespace stillframe::firmware
