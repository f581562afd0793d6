// Maps each of Python's operators to the IR operation behind it.
//
// Python's numbers and NumPy's arrays share this table, and each adds its own checks and casts.
#pragma once

#include <array>

#include "codegen/ir/ops.h"
#include "frame_eval/cpython/operators.h"

namespace stillframe::capture::core {

// Unary plus gives `kCast`.
constexpr ir::Op PrimitiveOf(cpython::Operator op) {
  using enum ir::Op;
  // In the order of `cpython::Operator`.
  constexpr std::array kPrimitives = {
      kAdd,          kSubtract, kMultiply,  kDivide, kFloorDivide, kRemainder,
      kPower,        kMatmul,   kAnd,       kOr,     kXor,         kLeftShift,
      kRightShift,   kLess,     kLessEqual, kEqual,  kNotEqual,    kGreater,
      kGreaterEqual, kNegative, kCast,      kInvert, kAbsolute};
  return kPrimitives[static_cast<int>(op)];
}

}  // namespace stillframe::capture::core
