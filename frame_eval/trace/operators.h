// Python's operators, by name.
#pragma once

#include <array>

#include "codegen/graph/ops.h"
#include "frame_eval/cpython/instruction.h"

namespace stillframe::trace {

struct OperatorInfo {
  const char* symbol;
  ir::Op op;  // `kCast` for unary plus.
};

// In the order of `cpython::Operator`.
inline constexpr std::array<OperatorInfo, 23> kOperators = {{
    {"+", ir::Op::kAdd},           {"-", ir::Op::kSubtract},
    {"*", ir::Op::kMultiply},      {"/", ir::Op::kDivide},
    {"//", ir::Op::kFloorDivide},  {"%", ir::Op::kRemainder},
    {"**", ir::Op::kPower},        {"@", ir::Op::kMatmul},
    {"&", ir::Op::kAnd},           {"|", ir::Op::kOr},
    {"^", ir::Op::kXor},           {"<<", ir::Op::kLeftShift},
    {">>", ir::Op::kRightShift},   {"<", ir::Op::kLess},
    {"<=", ir::Op::kLessEqual},    {"==", ir::Op::kEqual},
    {"!=", ir::Op::kNotEqual},     {">", ir::Op::kGreater},
    {">=", ir::Op::kGreaterEqual}, {"-", ir::Op::kNegative},
    {"+", ir::Op::kCast},          {"~", ir::Op::kInvert},
    {"abs", ir::Op::kAbsolute},
}};

constexpr const OperatorInfo& InfoOf(cpython::Operator op) {
  return kOperators[static_cast<int>(op)];
}

}  // namespace stillframe::trace
