// Lists the names that a package's graph uses, which docs/packages.md specifies.
//
// They are kept apart from the names in ir/ops.h, because the file format must stay the same when
// the compiler's own operations change.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "codegen/ir/attributes.h"
#include "codegen/ir/layout.h"
#include "codegen/ir/ops.h"

namespace stillframe::serialize {

struct Arithmetic {
  std::string_view name;
  ir::Op op;
  std::string_view kinds;  // The kinds of dtype that it accepts, as in `numpy.dtype.kind`.
};

// clang-format off
inline constexpr auto kArithmetic = [] {
  using enum ir::Op;
  return std::to_array<Arithmetic>({
    {"add", kAdd, "biuf"}, {"subtract", kSubtract, "iuf"}, {"multiply", kMultiply, "biuf"},
    {"divide", kDivide, "f"}, {"floor_divide", kFloorDivide, "iuf"}, {"remainder", kRemainder, "iuf"},
    {"fmod", kFmod, "iuf"}, {"power", kPower, "iuf"}, {"negative", kNegative, "iuf"},
    {"absolute", kAbsolute, "biuf"}, {"sign", kSign, "iuf"}, {"copysign", kCopysign, "f"},
    {"sqrt", kSqrt, "f"}, {"floor", kFloor, "biuf"}, {"ceil", kCeil, "biuf"}, {"trunc", kTrunc, "biuf"},
    {"rint", kRint, "biuf"}, {"minimum", kMinimum, "biuf"}, {"maximum", kMaximum, "biuf"},
    {"bitwise_and", kAnd, "biu"}, {"bitwise_or", kOr, "biu"}, {"bitwise_xor", kXor, "biu"},
    {"invert", kInvert, "biu"}, {"left_shift", kLeftShift, "iu"}, {"right_shift", kRightShift, "iu"},
    {"exp", kExp, "f"}, {"exp2", kExp2, "f"}, {"expm1", kExpm1, "f"}, {"log", kLog, "f"},
    {"log2", kLog2, "f"}, {"log10", kLog10, "f"}, {"log1p", kLog1p, "f"}, {"sin", kSin, "f"},
    {"cos", kCos, "f"}, {"tan", kTan, "f"}, {"arcsin", kArcsin, "f"}, {"arccos", kArccos, "f"},
    {"arctan", kArctan, "f"}, {"arctan2", kArctan2, "f"}, {"sinh", kSinh, "f"}, {"cosh", kCosh, "f"},
    {"tanh", kTanh, "f"}, {"arcsinh", kArcsinh, "f"}, {"arccosh", kArccosh, "f"},
    {"arctanh", kArctanh, "f"}, {"cbrt", kCbrt, "f"}, {"hypot", kHypot, "f"},
    {"equal", kEqual, "biuf"}, {"not_equal", kNotEqual, "biuf"}, {"less", kLess, "biuf"},
    {"less_equal", kLessEqual, "biuf"}, {"greater", kGreater, "biuf"},
    {"greater_equal", kGreaterEqual, "biuf"}, {"isnan", kIsNan, "biuf"}, {"isinf", kIsInf, "biuf"},
    {"isfinite", kIsFinite, "biuf"}, {"signbit", kSignbit, "f"},
    {"where", kSelect, "biufc"}, {"cast", kCast, "biufc"}, {"multiply_add", kMultiplyAdd, "f"},
    {"cube", kCube, "f"}, {"fourth_power", kFourthPower, "f"},
    {"complex", kComplex, "f"}, {"real", kReal, "c"}, {"imag", kImaginary, "c"},
    {"add_wraps", kAddWraps, "iu"}, {"subtract_wraps", kSubtractWraps, "iu"},
    {"multiply_wraps", kMultiplyWraps, "iu"}, {"power_wraps", kPowerWraps, "i"},
  });
}();
// clang-format on

static_assert(std::ranges::all_of(ir::kOps,
                                  [](const ir::OpInfo& info) {
                                    const bool is_listed = std::ranges::count(kArithmetic, info.op,
                                                                              &Arithmetic::op) != 0;
                                    return !IsUfunc(info.op) ||
                                           is_listed == ((info.support & ir::kInPackages) != 0);
                                  }),
              "A ufunc must be listed here if and only if its row in ops.h says `kInPackages`.");

// These are indexed by `ir::Packing` and by `runtime::DotKind`.
inline constexpr std::array<std::string_view, 3> kPackings = {"contiguous", "rows", "strided"};
inline constexpr std::array<std::string_view, 3> kDots = {"none", "in_place", "copies"};
// This is indexed by `runtime::SumOrder`.
inline constexpr std::array<std::string_view, 5> kSumOrders = {"any", "pairwise", "buffered",
                                                               "lanes", "sequential"};

// Stored packages hold these names, so each must stay with its enumerator.
constexpr bool AreInOrder(auto... enumerators) {
  int expected = 0;
  return ((static_cast<int>(enumerators) == expected++) && ...);
}
static_assert(AreInOrder(ir::Packing::kContiguous, ir::Packing::kUnitInner, ir::Packing::kStrided));
static_assert(AreInOrder(runtime::DotKind::kNone, runtime::DotKind::kInPlace,
                         runtime::DotKind::kOfCopies));
static_assert(AreInOrder(runtime::SumOrder::kAny, runtime::SumOrder::kPairwise,
                         runtime::SumOrder::kBuffered, runtime::SumOrder::kInLanes,
                         runtime::SumOrder::kSequential));

}  // namespace stillframe::serialize
