// HVX vectors in the library, and the copies that its parts share.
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

// Up to a vector past the end is overwritten.
inline void CopyVectors(char* target, const char* source, int32_t bytes) {
#pragma nounroll
  for (int32_t done = 0; done < bytes; done += kVectorBytes)
    StoreVector(target + done, LoadVector(source + done));
}

// Puts `count` items next to each other. It fills whole vectors.
void Pack(Vector* target, const char* source, int32_t stride, int32_t count,
          int32_t size) asm("sf.pack");

// The two do not overlap.
void CopyItems(char* target, int32_t target_stride, const char* source, int32_t source_stride,
               int32_t count, int32_t size) asm("sf.copy_items");

}  // namespace stillframe::firmware
