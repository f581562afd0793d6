// The primitive behind each of Python's operators.
#pragma once

#include <array>

#include "codegen/ir/ops.h"
#include "frame_eval/cpython/operators.h"

namespace stillframe::capture::core {

// `kCast` for unary plus.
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
