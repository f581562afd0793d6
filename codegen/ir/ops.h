// The op table. Everything that lists operations is derived from it.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/dtype.h"
#include "runtime/math/fp_errors.h"

namespace stillframe::ir {

enum class OpClass : uint8_t {
  // These work on scalars, or on arrays element by element, and fuse. A ufunc has NumPy's name.
  kUfunc,
  kPredicate,    // A ufunc whose result is boolean.
  kElementwise,  // Not a ufunc.
  // The result depends on the operands alone.
  kPure,
  // Reads memory or makes a fresh array: dropped if unused, but never shared.
  kRead,
  // Stays, and stays in order.
  kEffect,
  // Ends its region.
  kTerminator,
};

inline constexpr int kVariadic = -1;

// `cost` is for one float64 element of a vector, where an addition is 1. `errors` is what the
// floating-point form can raise. `library` names the imported function, if one computes it.
//
// X(Op, name, arity, class, cost, errors, library)
// clang-format off
#define SF_OPS(X) \
  X(Add,          "add",           2, kUfunc,       1,    kInvalid | kOverflow,     "") \
  X(Subtract,     "subtract",      2, kUfunc,       1,    kInvalid | kOverflow,     "") \
  X(Multiply,     "multiply",      2, kUfunc,       1,    kInvalid | kOverflow,     "") \
  X(Divide,       "divide",        2, kUfunc,       12,   kAllFpErrors,             "") \
  X(FloorDivide,  "floor_divide",  2, kUfunc,       80,   kAllFpErrors,             "floor_divide") \
  X(Remainder,    "remainder",     2, kUfunc,       60,   kInvalid,                 "remainder") \
  X(Fmod,         "fmod",          2, kUfunc,       60,   kInvalid,                 "fmod") \
  X(Power,        "power",         2, kUfunc,       110,  kAllFpErrors,             "pow") \
  X(Negative,     "negative",      1, kUfunc,       1,    0,                        "") \
  X(Absolute,     "absolute",      1, kUfunc,       1,    0,                        "") \
  X(Sign,         "sign",          1, kUfunc,       3,    0,                        "") \
  X(Copysign,     "copysign",      2, kUfunc,       1,    0,                        "") \
  X(Sqrt,         "sqrt",          1, kUfunc,       20,   kInvalid,                 "") \
  X(Floor,        "floor",         1, kUfunc,       1,    0,                        "") \
  X(Ceil,         "ceil",          1, kUfunc,       1,    0,                        "") \
  X(Trunc,        "trunc",         1, kUfunc,       1,    0,                        "") \
  X(Rint,         "rint",          1, kUfunc,       1,    0,                        "") \
  X(Minimum,      "minimum",       2, kUfunc,       2,    0,                        "") \
  X(Maximum,      "maximum",       2, kUfunc,       2,    0,                        "") \
  X(And,          "bitwise_and",   2, kUfunc,       1,    0,                        "") \
  X(Or,           "bitwise_or",    2, kUfunc,       1,    0,                        "") \
  X(Xor,          "bitwise_xor",   2, kUfunc,       1,    0,                        "") \
  X(Invert,       "invert",        1, kUfunc,       1,    0,                        "") \
  X(LeftShift,    "left_shift",    2, kUfunc,       1,    0,                        "") \
  X(RightShift,   "right_shift",   2, kUfunc,       1,    0,                        "") \
  X(Exp,          "exp",           1, kUfunc,       30,   kOverflow,                "exp") \
  X(Exp2,         "exp2",          1, kUfunc,       30,   kOverflow,                "exp2") \
  X(Expm1,        "expm1",         1, kUfunc,       30,   kOverflow,                "expm1") \
  X(Log,          "log",           1, kUfunc,       40,   kInvalid | kDivideByZero, "log") \
  X(Log2,         "log2",          1, kUfunc,       45,   kInvalid | kDivideByZero, "log2") \
  X(Log10,        "log10",         1, kUfunc,       45,   kInvalid | kDivideByZero, "log10") \
  X(Log1p,        "log1p",         1, kUfunc,       55,   kInvalid | kDivideByZero, "log1p") \
  X(Sin,          "sin",           1, kUfunc,       40,   kInvalid,                 "sin") \
  X(Cos,          "cos",           1, kUfunc,       40,   kInvalid,                 "cos") \
  X(Tan,          "tan",           1, kUfunc,       55,   kInvalid,                 "tan") \
  X(Arcsin,       "arcsin",        1, kUfunc,       80,   kInvalid,                 "asin") \
  X(Arccos,       "arccos",        1, kUfunc,       80,   kInvalid,                 "acos") \
  X(Arctan,       "arctan",        1, kUfunc,       50,   0,                        "atan") \
  X(Arctan2,      "arctan2",       2, kUfunc,       60,   0,                        "atan2") \
  X(Sinh,         "sinh",          1, kUfunc,       50,   kOverflow,                "sinh") \
  X(Cosh,         "cosh",          1, kUfunc,       50,   kOverflow,                "cosh") \
  X(Tanh,         "tanh",          1, kUfunc,       50,   0,                        "tanh") \
  X(Arcsinh,      "arcsinh",       1, kUfunc,       110,  0,                        "asinh") \
  X(Arccosh,      "arccosh",       1, kUfunc,       90,   kInvalid,                 "acosh") \
  X(Arctanh,      "arctanh",       1, kUfunc,       80,   kInvalid | kDivideByZero, "atanh") \
  X(Cbrt,         "cbrt",          1, kUfunc,       150,  0,                        "cbrt") \
  X(Hypot,        "hypot",         2, kUfunc,       30,   kOverflow,                "hypot") \
  X(Equal,        "equal",         2, kPredicate,   1,    0,                        "") \
  X(NotEqual,     "not_equal",     2, kPredicate,   1,    0,                        "") \
  X(Less,         "less",          2, kPredicate,   1,    0,                        "") \
  X(LessEqual,    "less_equal",    2, kPredicate,   1,    0,                        "") \
  X(Greater,      "greater",       2, kPredicate,   1,    0,                        "") \
  X(GreaterEqual, "greater_equal", 2, kPredicate,   1,    0,                        "") \
  X(IsNan,        "isnan",         1, kPredicate,   1,    0,                        "") \
  X(IsInf,        "isinf",         1, kPredicate,   1,    0,                        "") \
  X(IsFinite,     "isfinite",      1, kPredicate,   1,    0,                        "") \
  X(Signbit,      "signbit",       1, kPredicate,   1,    0,                        "") \
  /* Of scalars, an attribute says that the condition is random. Of arrays, that the first choice */ \
  /* raises nothing where it is not taken, and so need not be computed there. */ \
  X(Select,       "select",        3, kElementwise, 1,    0,                        "") \
  /* To the result's dtype, or a copy. An attribute matters only to gradients. */ \
  X(Cast,         "cast",          1, kElementwise, 1,    0,                        "") \
  /* Rounded once, where the processor can. */ \
  X(MultiplyAdd,  "multiply_add",  3, kElementwise, 1,    kInvalid | kOverflow,     "") \
  /* Of floats, and likewise all but rounded once. */ \
  X(Cube,         "cube",          1, kElementwise, 6,    kOverflow,                "") \
  X(FourthPower,  "fourth_power",  1, kElementwise, 7,    kOverflow,                "") \
  /* Complex numbers are only moved, cast and taken apart. Their arithmetic is that of the parts. */ \
  X(Complex,      "complex",       2, kElementwise, 0,    0,                        "") \
  X(Real,         "real",          1, kElementwise, 0,    0,                        "") \
  X(Imaginary,    "imaginary",     1, kElementwise, 0,    0,                        "") \
  /* A vector that counts up from its operand. */ \
  X(Count,        "count",         1, kElementwise, 1,    0,                        "") \
  /* See `Gather`. */ \
  X(Gather,       "gather",        kVariadic, kElementwise, 12,  0,                 "") \
  /* (loop, operands...): a `runtime::InnerLoop`. The attributes are which of its arrays is the */ \
  /* result, and whether it is another library's than NumPy's. */ \
  X(CallLoop,     "call_loop",     kVariadic, kElementwise, 400, kAllFpErrors,      "") \
  \
  /* Whether the integer operation would wrap. */ \
  X(AddWraps,      "add_wraps",      2, kPure, 0, 0, "") \
  X(SubtractWraps, "subtract_wraps", 2, kPure, 0, 0, "") \
  X(MultiplyWraps, "multiply_wraps", 2, kPure, 0, 0, "") \
  X(PowerWraps,    "power_wraps",    2, kPure, 0, 0, "") \
  /* Its operand, which is known here to lie between the two attributes. */ \
  X(Assume,        "assume",         1, kPure, 0, 0, "") \
  /* The imported scalar function that the symbol names. */ \
  X(CallMath,      "call_math",      kVariadic, kPure, 0, 0, "") \
  \
  /* See `ViewMap`. */ \
  X(View,         "view",          kVariadic, kPure,   0, 0, "") \
  /* A view of a C-contiguous array with another shape. */ \
  X(Reshape,      "reshape",       1,         kPure,   0, 0, "") \
  /* (array, offset, strides...): a view of any dtype, in bytes. */ \
  X(Restride,     "restride",      kVariadic, kPure,   0, 0, "") \
  /* In bytes, of the axis in the attribute. */ \
  X(Stride,       "stride",        1,         kPure,   0, 0, "") \
  /* Whether two arrays may have memory in common. */ \
  X(Overlaps,     "overlaps",      2,         kPure,   0, 0, "") \
  /* (mask, source): the selected elements, or without a source their coordinates. */ \
  X(Compress,     "compress",      kVariadic, kRead,   0, 0, "") \
  /* See `CallCoreLoop`. Even an unused one can fail. A fourth attribute is the axis of the */ \
  /* result that the loop takes for its last. */ \
  X(CallCoreLoop, "call_core_loop", kVariadic, kEffect, 0, 0, "") \
  /* The attribute says whether it starts as zeros. */ \
  X(New,          "new",           0,         kRead,   0, 0, "") \
  /* The attributes are the combining op and a bit for each reduced axis. A third lets an outer */ \
  /* axis be regrouped too. */ \
  X(Reduce,       "reduce",        1,         kRead,   0, 0, "") \
  /* Operands of one rank, at least 2, with equal batch axes. A vector's extra axis is dropped. */ \
  /* `ChooseProducts` also makes one of two vectors, whose result is a scalar. */ \
  X(Matmul,       "matmul",        2,         kRead,   0, kInvalid | kOverflow, "") \
  /* (array, indices...) and (array, indices..., value), in bounds. */ \
  X(GetElement,   "get_element",   kVariadic, kRead,   0, 0, "") \
  X(SetElement,   "set_element",   kVariadic, kEffect, 0, 0, "") \
  /* (target, source), as if the source were read in full first. */ \
  /* A third operand is a mask, outside which the source has the target's own elements. Those */ \
  /* are not written, though whatever ignores the mask computes the same values. */ \
  X(Assign,       "assign",        kVariadic, kEffect, 0, 0, "") \
  \
  /* By the `runtime::TapeAction` in the attribute. */ \
  X(Tape,         "tape",          kVariadic, kEffect, 0, 0, "") \
  /* The same view of `runtime::ShadowOf` its buffer. */ \
  X(Shadow,       "shadow",        1,         kRead,   0, 0, "") \
  \
  /* Leaves by its exit unless the operand is true. For its attribute, see `SinkChecks`. */ \
  X(Check,        "check",         1,         kEffect, 0, 0, "") \
  /* If the operand is true, reports the errors in the attribute. */ \
  X(ReportIf,     "report_if",     1,         kEffect, 0, 0, "") \
  /* (first, second, result): reports the error, if any, of the op in the attribute. */ \
  X(ReportResult, "report_result", 3,         kEffect, 0, 0, "") \
  /* An operation of the host's on its own objects, by the number in the attribute. Its operands */ \
  /* are passed as a snapshot's values are, and it may leave by its exit. */ \
  X(Host,         "host",          kVariadic, kEffect, 0, 0, "") \
  /* Counts its operand as work that a loop without a poll has done. */ \
  X(ConsumeFuel,        "spend",         1,         kEffect, 0, 0, "") \
  /* Lets the host run, if enough work has been done since the last time. With an attribute, */ \
  /* its loop may speculate. */ \
  X(Poll,         "poll",          0,         kEffect, 0, 0, "") \
  /* (trips, whether they are independent): the next loop runs in vectors. See `VectorPlan`. */ \
  X(Vectorize,    "vectorize",     2,         kEffect, 0, 0, "") \
  /* Likewise on threads, with views of what it writes. See `runtime::RunParallelLoop`. */ \
  X(ParallelFor,        "share",         kVariadic, kEffect, 0, 0, "") \
  \
  /* Runs its region until a `break` to it, whose operands become its results. */ \
  X(Block,        "block",         0,         kEffect,     0, 0, "") \
  /* With an attribute, the second region is rarely run. */ \
  X(If,           "if",            1,         kTerminator, 0, 0, "") \
  /* Its operands, and those of each `continue` to it, become its region's parameters. */ \
  X(Loop,         "loop",          kVariadic, kTerminator, 0, 0, "") \
  X(Break,        "break",         kVariadic, kTerminator, 0, 0, "") \
  X(Continue,     "continue",      kVariadic, kTerminator, 0, 0, "") \
  X(Exit,         "exit",          0,         kTerminator, 0, 0, "") \
  \
  /* These replace the array operations when the graph is lowered. Their operands are laid out */ \
  /* as the runtime's function of the same name, or of their symbol, wants them. */ \
  /* With an attribute, an allocation ends with a buffer whose place it may take. */ \
  X(Allocate,     "allocate",      kVariadic, kRead,   0, 0, "") \
  X(Launch,       "launch",        kVariadic, kEffect, 0, 0, "") \
  X(CallRoutine,  "call_routine",  kVariadic, kEffect, 0, 0, "") \
  X(Retain,       "retain",        1,         kEffect, 0, 0, "") \
  X(Release,      "release",       1,         kEffect, 0, 0, "") \
  /* With an attribute, the pointer at that offset in the buffer. */ \
  X(Data,         "data",          1,         kPure,   0, 0, "") \
  X(Offset,       "offset",        2,         kPure,   0, 0, "") \
  X(Distance,     "distance",      2,         kPure,   0, 0, "") \
  X(Load,         "load",          1,         kRead,   0, 0, "") \
  X(Store,        "store",         2,         kEffect, 0, 0, "")
// clang-format on

enum class Op : uint8_t {
#define SF_ENUMERATOR(op, ...) k##op,
  SF_OPS(SF_ENUMERATOR)
#undef SF_ENUMERATOR
};

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  OpClass op_class;
  int cost;
  uint32_t errors;
  std::string_view library;
};

inline constexpr std::array kOps = {
#define SF_ROW(op, name, arity, op_class, cost, errors, library) \
  OpInfo{Op::k##op, name, arity, OpClass::op_class, cost, errors, library},
    SF_OPS(SF_ROW)
#undef SF_ROW
};

using stillframe::Info;
constexpr const OpInfo& Info(Op op) { return kOps[static_cast<int>(op)]; }
constexpr bool IsUfunc(Op op) { return Info(op).op_class <= OpClass::kPredicate; }
constexpr bool IsElementwise(Op op) { return Info(op).op_class <= OpClass::kElementwise; }

// Of floats, these round in a way that depends on the method. They use the host's own loop, unless
// they have the attribute `kApproximate`.
constexpr bool IsMathFunction(Op op) {
  return (IsUfunc(op) && !Info(op).library.empty() && op != Op::kFloorDivide &&
          op != Op::kRemainder && op != Op::kFmod) ||
         op == Op::kCube || op == Op::kFourthPower;
}
inline constexpr int64_t kApproximate = 1;

constexpr bool UsesHostLoop(Op op, DType dtype, int64_t attribute) {
  return IsMathFunction(op) && (dtype == DType::kFloat32 || dtype == DType::kFloat64) &&
         attribute != kApproximate;
}
// With these, a power needs only a few products or a root.
constexpr bool IsSimpleExponent(double exponent) {
  return exponent == 2 || exponent == 3 || exponent == 4 || exponent == 0.5;
}
// See runtime/math/host_math.h.
constexpr int64_t HostLoopSlot(Op op, DType dtype) {
  return (2 * static_cast<int64_t>(op)) + (dtype == DType::kFloat64 ? 1 : 0);
}

constexpr bool IsView(Op op) {
  return op == Op::kView || op == Op::kReshape || op == Op::kRestride;
}

// What an elementwise op can raise, given the dtypes of its last operand and its result.
constexpr uint32_t PossibleErrors(Op op, DType operand, DType result) {
  if (op == Op::kCallLoop) return kAllFpErrors;
  if (op == Op::kCast) {
    if (IsInexact(operand) && IsInteger(result)) return kInvalid;
    if (result == DType::kFloat16 && IsInteger(operand)) return SizeOf(operand) > 1 ? kOverflow : 0;
    return IsInexact(operand) && IsInexact(result) &&
                   SizeOf(PartOf(result)) < SizeOf(PartOf(operand))
               ? kOverflow
               : 0;
  }
  if (IsInexact(operand)) return Info(op).errors;
  if (op == Op::kFloorDivide) return kDivideByZero | kOverflow;
  return op == Op::kRemainder || op == Op::kFmod ? kDivideByZero : 0;
}

}  // namespace stillframe::ir
