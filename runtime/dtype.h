// Defines the element types that compiled code computes with.
//
// They mirror NumPy's numeric dtypes. Capture, the IR and the runtime all use this one enumeration,
// so it lives in the lowest layer.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace stillframe {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat32,
  kFloat64,
  kFloat16,
  kComplex64,
  kComplex128,
};
inline constexpr int kDTypeCount = 14;

// NumPy's own limit.
inline constexpr int kMaxRank = 64;

struct DTypeInfo {
  std::string_view name;
  char kind;  // As in `numpy.dtype.kind`.
  int size;
};

inline constexpr std::array<DTypeInfo, kDTypeCount> kDTypes = {{
    {"bool", 'b', 1},
    {"i8", 'i', 1},
    {"i16", 'i', 2},
    {"i32", 'i', 4},
    {"i64", 'i', 8},
    {"u8", 'u', 1},
    {"u16", 'u', 2},
    {"u32", 'u', 4},
    {"u64", 'u', 8},
    {"f32", 'f', 4},
    {"f64", 'f', 8},
    {"f16", 'f', 2},
    {"c64", 'c', 8},
    {"c128", 'c', 16},
}};

constexpr const DTypeInfo& Info(DType dtype) { return kDTypes[static_cast<int>(dtype)]; }
constexpr int SizeOf(DType dtype) { return Info(dtype).size; }
constexpr bool IsFloat(DType dtype) { return Info(dtype).kind == 'f'; }
constexpr bool IsSigned(DType dtype) { return Info(dtype).kind == 'i'; }
constexpr bool IsUnsigned(DType dtype) { return Info(dtype).kind == 'u'; }
constexpr bool IsInteger(DType dtype) { return IsSigned(dtype) || IsUnsigned(dtype); }
constexpr bool IsComplex(DType dtype) { return Info(dtype).kind == 'c'; }
constexpr bool IsInexact(DType dtype) { return IsFloat(dtype) || IsComplex(dtype); }
constexpr bool IsHalfOrComplex(DType dtype) { return dtype == DType::kFloat16 || IsComplex(dtype); }
// The dtype of the real and imaginary parts of a complex dtype. Any other is returned unchanged.
constexpr DType PartOf(DType dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}
constexpr DType ComplexOf(DType part) {
  return part == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}
// How many 64-bit slots a scalar takes on its way into or out of compiled code.
constexpr int SlotsOf(DType dtype) { return (SizeOf(dtype) + 7) / 8; }

}  // namespace stillframe
