#include "runtime/device/firmware/library/vectors.h"

namespace stillframe::firmware {
namespace {

// The estimated cost of `Permute` in packets, to start with and for each window.
constexpr int32_t kCostOfPermuting = 24;
constexpr int32_t kCostOfWindow = 12;

constexpr int32_t kWindowBytes = 2 * kVectorBytes;

struct alignas(kVectorBytes) ByteNumbers {
  constexpr ByteNumbers() {
    for (int i = 0; i < kVectorBytes; ++i) numbers[i] = i;
  }
  uint8_t numbers[kVectorBytes];
};
constexpr ByteNumbers kByteNumbers;

template <typename Item>
void CopyEach(char* __restrict target, int32_t target_stride, const char* __restrict source,
              int32_t source_stride, int32_t count) {
  for (int32_t i = 0; i < count; ++i, target += target_stride, source += source_stride)
    *reinterpret_cast<Item*>(target) = *reinterpret_cast<const Item*>(source);
}

// Uses the 256 bytes at `window` as a table, and looks up each byte of `places` in it.
Vector LookUp(const char* window, Vector places) {
  const Vector low = Q6_Vb_vshuff_Vb(LoadVector(window));
  const Vector high = Q6_Vb_vshuff_Vb(LoadVector(window + kVectorBytes));
  Vector found = Q6_Vb_vlut32_VbVbR(places, low, 0);
#pragma unroll
  for (int part = 1; part < 8; ++part)
    found = Q6_Vb_vlut32or_VbVbVbR(found, places, part < 4 ? low : high, part);
  return found;
}

// Packs items with a small stride by table look-ups. The source is divided into windows of 256
// bytes, and each byte of the result is looked up in the window that holds it.
void Permute(Vector* target, const char* source, int32_t stride, int32_t count, int32_t size) {
  const int32_t shift = __builtin_ctz(size);
  const int32_t lanes = kVectorBytes >> shift;
  const int32_t used = count < lanes ? count : lanes;
  const int32_t reach = (used - 1) * stride;
  const int32_t lowest = reach < 0 ? reach : 0;
  const auto offsets = [&](Vector bytes) {
    const Vector item = Q6_Vh_vmpyi_VhVh(Q6_Vh_vasr_VhR(bytes, shift), Q6_Vh_vsplat_R(stride));
    return Q6_Vh_vadd_VhVh(Q6_Vh_vsub_VhVh(item, Q6_Vh_vsplat_R(lowest)),
                           Q6_V_vand_VV(bytes, Q6_Vh_vsplat_R(size - 1)));
  };
  const HVX_VectorPair bytes = Q6_Wuh_vzxt_Vub(*reinterpret_cast<const Vector*>(&kByteNumbers));
  const Vector even = offsets(Q6_V_lo_W(bytes));
  const Vector odd = offsets(Q6_V_hi_W(bytes));
  const Vector places = Q6_Vb_vshuffe_VbVb(odd, even);
  const Vector windows = Q6_Vb_vshuffo_VbVb(odd, even);
  for (int32_t first = 0; first < count; first += lanes, source += lanes * stride) {
    Vector found = Q6_V_vzero();
#pragma nounroll
    for (int32_t window = 0; window * kWindowBytes < __builtin_abs(reach) + size; ++window)
      found = Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VbVb(windows, Q6_Vb_vsplat_R(window)),
                            LookUp(source + lowest + (window * kWindowBytes), places), found);
    *target++ = found;
  }
}

}  // namespace

void CopyItems(char* target, int32_t target_stride, const char* source, int32_t source_stride,
               int32_t count, int32_t size) {
  if (size == 1) return CopyEach<uint8_t>(target, target_stride, source, source_stride, count);
  if (size == 2) return CopyEach<uint16_t>(target, target_stride, source, source_stride, count);
  if (size == 4) return CopyEach<uint32_t>(target, target_stride, source, source_stride, count);
  CopyEach<uint64_t>(target, target_stride, source, source_stride, count);
}

void Pack(Vector* target, const char* source, int32_t stride, int32_t count, int32_t size) {
  if (stride == size) return CopyVectors(reinterpret_cast<char*>(target), source, count * size);
  const uint32_t distance = __builtin_abs(stride);
  if (distance < kWindowBytes &&
      kCostOfPermuting + (kCostOfWindow * distance * count / kWindowBytes) <
          static_cast<uint32_t>(count))
    return Permute(target, source, stride, count, size);
  CopyItems(reinterpret_cast<char*>(target), size, source, stride, count, size);
}

// LLVM calls these by their standard names.
extern "C" {

void* memset(void* target, int byte, uint32_t bytes) {
  auto* next = static_cast<char*>(target);
  for (; bytes >= kVectorBytes; bytes -= kVectorBytes, next += kVectorBytes)
    StoreVector(next, Q6_Vb_vsplat_R(byte));
  while (bytes-- > 0) *next++ = static_cast<char>(byte);
  return target;
}

void* memcpy(void* target, const void* source, uint32_t bytes) {
  const auto whole = static_cast<int32_t>(bytes & -kVectorBytes);
  CopyVectors(static_cast<char*>(target), static_cast<const char*>(source), whole);
  CopyItems(static_cast<char*>(target) + whole, 1, static_cast<const char*>(source) + whole, 1,
            static_cast<int32_t>(bytes) - whole, 1);
  return target;
}

}  // extern "C"

[[gnu::alias("memcpy")]] void* CopyAligned(void* target, const void* source, uint32_t bytes) asm(
    "__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes");

}  // namespace stillframe::firmware
