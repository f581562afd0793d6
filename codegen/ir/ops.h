// The one definition of each operation of the graph.
//
// The enumeration, the printed names, the arities and the types of attributes are all derived from
// the tables below. A pass learns what it needs about an operation in one of two ways. It reads a
// column, which every row must fill, or it switches over the operations with no default case. So a
// new operation does not compile until each pass and back end has handled it or declined it.
// docs/development.md has the steps for adding one.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/dtype.h"
#include "runtime/math/fp_errors.h"

namespace stillframe::ir {

enum class OpClass : uint8_t {
  // These three work on scalars, or on arrays element by element, and can be fused into kernels.
  kUfunc,        // One of NumPy's ufuncs, under its NumPy name, by which capture finds it.
  kPredicate,    // A ufunc whose result is boolean.
  kElementwise,  // Not a ufunc.
  // The result depends on the operands alone.
  kPure,
  // It reads memory or makes a new array. It is dropped if it is unused, but two are never merged.
  kRead,
  // It is never dropped, and keeps its order with other effects.
  kEffect,
  // It ends its region.
  kTerminator,
};

inline constexpr int kVariadic = -1;

// Which of the back ends that may decline an elementwise operation have taken it on. The CPU and
// the NPU's scalar unit compute them all.
enum Support : uint8_t {
  kNeither = 0,
  kOnHvx = 1,       // The NPU's vector unit computes it for integers; see hexagon/vector_steps.cc.
  kInPackages = 2,  // The format of packages has a name for it; see serialize/vocabulary.h.
};

// The elementwise operations. Their columns are:
//
//   X(Op, name, arity, class, attributes, cost, errors, library, support)
//
// `attributes` names a struct in attributes.h. `cost` is the time for one float64 element of a
// vector, where an addition takes 1. `errors` is what the floating-point form can raise. `library`
// names the function of runtime/math/functions.h that computes it for floats, if one does.
// clang-format off

// Each of these has a case in llvm/elementwise.cc.
#define SF_ARITHMETIC_OPS(X) \
  X(Add,         "add",          2, kUfunc, None, 1,   kInvalid | kOverflow, "",             kOnHvx | kInPackages) \
  X(Subtract,    "subtract",     2, kUfunc, None, 1,   kInvalid | kOverflow, "",             kOnHvx | kInPackages) \
  X(Multiply,    "multiply",     2, kUfunc, None, 1,   kInvalid | kOverflow, "",             kOnHvx | kInPackages) \
  X(Divide,      "divide",       2, kUfunc, None, 12,  kAllFpErrors,         "",             kInPackages) \
  X(FloorDivide, "floor_divide", 2, kUfunc, None, 80,  kAllFpErrors,         "floor_divide", kOnHvx | kInPackages) \
  X(Remainder,   "remainder",    2, kUfunc, None, 60,  kInvalid,             "remainder",    kOnHvx | kInPackages) \
  X(Fmod,        "fmod",         2, kUfunc, None, 60,  kInvalid,             "fmod",         kOnHvx | kInPackages) \
  X(Power,       "power",        2, kUfunc, Math, 110, kAllFpErrors,         "pow",          kOnHvx | kInPackages) \
  X(Negative,    "negative",     1, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(Absolute,    "absolute",     1, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(Sign,        "sign",         1, kUfunc, None, 3,   0,                    "",             kOnHvx | kInPackages) \
  X(Copysign,    "copysign",     2, kUfunc, None, 1,   0,                    "",             kInPackages) \
  X(Sqrt,        "sqrt",         1, kUfunc, None, 20,  kInvalid,             "",             kInPackages) \
  X(Floor,       "floor",        1, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(Ceil,        "ceil",         1, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(Trunc,       "trunc",        1, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(Rint,        "rint",         1, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(Minimum,     "minimum",      2, kUfunc, None, 2,   0,                    "",             kOnHvx | kInPackages) \
  X(Maximum,     "maximum",      2, kUfunc, None, 2,   0,                    "",             kOnHvx | kInPackages) \
  X(And,         "bitwise_and",  2, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(Or,          "bitwise_or",   2, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(Xor,         "bitwise_xor",  2, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(Invert,      "invert",       1, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(LeftShift,   "left_shift",   2, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages) \
  X(RightShift,  "right_shift",  2, kUfunc, None, 1,   0,                    "",             kOnHvx | kInPackages)

// The maths functions take floats only, and need no code beyond their library function.
#define SF_MATH_OPS(X) \
  X(Exp,     "exp",     1, kUfunc, Math, 30,  kOverflow,                "exp",   kInPackages) \
  X(Exp2,    "exp2",    1, kUfunc, Math, 30,  kOverflow,                "exp2",  kInPackages) \
  X(Expm1,   "expm1",   1, kUfunc, Math, 30,  kOverflow,                "expm1", kInPackages) \
  X(Log,     "log",     1, kUfunc, Math, 40,  kInvalid | kDivideByZero, "log",   kInPackages) \
  X(Log2,    "log2",    1, kUfunc, Math, 45,  kInvalid | kDivideByZero, "log2",  kInPackages) \
  X(Log10,   "log10",   1, kUfunc, Math, 45,  kInvalid | kDivideByZero, "log10", kInPackages) \
  X(Log1p,   "log1p",   1, kUfunc, Math, 55,  kInvalid | kDivideByZero, "log1p", kInPackages) \
  X(Sin,     "sin",     1, kUfunc, Math, 40,  kInvalid,                 "sin",   kInPackages) \
  X(Cos,     "cos",     1, kUfunc, Math, 40,  kInvalid,                 "cos",   kInPackages) \
  X(Tan,     "tan",     1, kUfunc, Math, 55,  kInvalid,                 "tan",   kInPackages) \
  X(Arcsin,  "arcsin",  1, kUfunc, Math, 80,  kInvalid,                 "asin",  kInPackages) \
  X(Arccos,  "arccos",  1, kUfunc, Math, 80,  kInvalid,                 "acos",  kInPackages) \
  X(Arctan,  "arctan",  1, kUfunc, Math, 50,  0,                        "atan",  kInPackages) \
  X(Arctan2, "arctan2", 2, kUfunc, Math, 60,  0,                        "atan2", kInPackages) \
  X(Sinh,    "sinh",    1, kUfunc, Math, 50,  kOverflow,                "sinh",  kInPackages) \
  X(Cosh,    "cosh",    1, kUfunc, Math, 50,  kOverflow,                "cosh",  kInPackages) \
  X(Tanh,    "tanh",    1, kUfunc, Math, 50,  0,                        "tanh",  kInPackages) \
  X(Arcsinh, "arcsinh", 1, kUfunc, Math, 110, 0,                        "asinh", kInPackages) \
  X(Arccosh, "arccosh", 1, kUfunc, Math, 90,  kInvalid,                 "acosh", kInPackages) \
  X(Arctanh, "arctanh", 1, kUfunc, Math, 80,  kInvalid | kDivideByZero, "atanh", kInPackages) \
  X(Cbrt,    "cbrt",    1, kUfunc, Math, 150, 0,                        "cbrt",  kInPackages) \
  X(Hypot,   "hypot",   2, kUfunc, Math, 30,  kOverflow,                "hypot", kInPackages)

#define SF_PREDICATE_OPS(X) \
  X(Equal,        "equal",         2, kPredicate, None, 1, 0, "", kOnHvx | kInPackages) \
  X(NotEqual,     "not_equal",     2, kPredicate, None, 1, 0, "", kOnHvx | kInPackages) \
  X(Less,         "less",          2, kPredicate, None, 1, 0, "", kOnHvx | kInPackages) \
  X(LessEqual,    "less_equal",    2, kPredicate, None, 1, 0, "", kOnHvx | kInPackages) \
  X(Greater,      "greater",       2, kPredicate, None, 1, 0, "", kOnHvx | kInPackages) \
  X(GreaterEqual, "greater_equal", 2, kPredicate, None, 1, 0, "", kOnHvx | kInPackages) \
  X(IsNan,        "isnan",         1, kPredicate, None, 1, 0, "", kOnHvx | kInPackages) \
  X(IsInf,        "isinf",         1, kPredicate, None, 1, 0, "", kOnHvx | kInPackages) \
  X(IsFinite,     "isfinite",      1, kPredicate, None, 1, 0, "", kOnHvx | kInPackages) \
  X(Signbit,      "signbit",       1, kPredicate, None, 1, 0, "", kOnHvx | kInPackages)

#define SF_OTHER_ELEMENTWISE_OPS(X) \
  /* (condition, if true, if false) */ \
  X(Select,      "select",       3,         kElementwise, Select,    1,   0,                    "", kOnHvx | kInPackages) \
  /* Converts to the result's dtype. With the operand's own dtype, it is a copy. */ \
  X(Cast,        "cast",         1,         kElementwise, Cast,      1,   0,                    "", kOnHvx | kInPackages) \
  /* `a * b + c`, rounded once if the processor can do that. */ \
  X(MultiplyAdd, "multiply_add", 3,         kElementwise, None,      1,   kInvalid | kOverflow, "", kInPackages) \
  /* Powers of floats, which are nearly always rounded correctly. */ \
  X(Cube,        "cube",         1,         kElementwise, Math,      6,   kOverflow,            "", kInPackages) \
  X(FourthPower, "fourth_power", 1,         kElementwise, Math,      7,   kOverflow,            "", kInPackages) \
  /* Complex numbers are only built, moved, cast and taken apart. Capture spells out their arithmetic. */ \
  X(Complex,     "complex",      2,         kElementwise, None,      0,   0,                    "", kInPackages) \
  X(Real,        "real",         1,         kElementwise, None,      0,   0,                    "", kInPackages) \
  X(Imaginary,   "imaginary",    1,         kElementwise, None,      0,   0,                    "", kInPackages) \
  /* A vector of consecutive integers that starts at the operand. */ \
  X(Count,       "count",        1,         kElementwise, None,      1,   0,                    "", kOnHvx | kInPackages) \
  /* (source, indices...); see `Gather` in arrays.h. */ \
  X(Gather,      "gather",       kVariadic, kElementwise, Gather,    12,  0,                    "", kOnHvx | kInPackages) \
  /* (loop, operands...): calls a ufunc's own inner loop, given as the address of a `runtime::InnerLoop`. */ \
  X(CallLoop,    "call_loop",    kVariadic, kElementwise, UfuncLoop, 400, kAllFpErrors,         "", kInPackages)

// The other operations. Their columns are:
//
//   X(Op, name, arity, class, attributes, errors)

// Functions of scalars.
#define SF_SCALAR_OPS(X) \
  /* Whether the integer operation would wrap around. */ \
  X(AddWraps,      "add_wraps",      2,         kPure, None,     0) \
  X(SubtractWraps, "subtract_wraps", 2,         kPure, None,     0) \
  X(MultiplyWraps, "multiply_wraps", 2,         kPure, None,     0) \
  X(PowerWraps,    "power_wraps",    2,         kPure, None,     0) \
  /* The float64 that has the bits of an int64. */ \
  X(FloatOfBits, "float_of_bits", 1, kPure, None, 0) \
  /* Its operand, which is known to lie in a narrower range here. */ \
  X(Assume,        "assume",         1,         kPure, Assume,   0) \
  /* Calls a scalar function of the runtime, as Python's `math` module would. */ \
  X(CallMath,      "call_math",      kVariadic, kPure, MathCall, 0)

// Operations on arrays. Lowering replaces all but the last two.
#define SF_ARRAY_OPS(X) \
  /* (source, offsets..., steps...); see `ViewMap` in arrays.h. */ \
  X(View,         "view",           kVariadic, kPure,   View,     0) \
  /* A view of a C-contiguous array with another shape. */ \
  X(Reshape,      "reshape",        1,         kPure,   None,     0) \
  /* (array, offset, strides...): a view of any dtype, with its offset and strides in bytes. */ \
  X(Restride,     "restride",       kVariadic, kPure,   None,     0) \
  /* The stride of one axis, in bytes. */ \
  X(Stride,       "stride",         1,         kPure,   Stride,   0) \
  /* Whether two arrays may have memory in common. */ \
  X(Overlaps,     "overlaps",       2,         kPure,   None,     0) \
  /* (mask, source): the selected elements. With no source, it gives their coordinates. */ \
  X(Compress,     "compress",       kVariadic, kRead,   None,     0) \
  /* Calls LAPACK or an FFT; see `CallCoreLoop` in arrays.h. Even an unused call can fail. */ \
  X(CallCoreLoop, "call_core_loop", kVariadic, kEffect, CoreLoop, 0) \
  X(New,          "new",            0,         kRead,   New,      0) \
  X(Reduce,       "reduce",         1,         kRead,   Reduce,   0) \
  /* The operands have one rank, at least 2, and equal batch axes. `ChooseProducts` also makes a */ \
  /* product of two vectors, whose result is a scalar. */ \
  X(Matmul,       "matmul",         2,         kRead,   Matmul,   kInvalid | kOverflow) \
  /* (array, indices...) and (array, indices..., value). The indices are in bounds. */ \
  X(GetElement,   "get_element",    kVariadic, kRead,   Access,   0) \
  X(SetElement,   "set_element",    kVariadic, kEffect, Access,   0) \
  /* (target, source): copies as if the source were read in full first. A third operand is a mask. */ \
  /* Where that is false, the source holds the target's own elements, and they are not written. */ \
  X(Assign,       "assign",         kVariadic, kEffect, None,     0) \
  /* Works on the stack of values that a gradient's forward sweep leaves for its backward sweep. */ \
  X(Tape,         "tape",           kVariadic, kEffect, Tape,     0) \
  /* The same view of the buffer that holds an array's derivatives; see `runtime::ShadowOf`. */ \
  X(Shadow,       "shadow",         1,         kRead,   None,     0)

// Checks, reports and other dealings with the host and the runtime.
#define SF_RUNTIME_OPS(X) \
  /* Leaves by its exit unless the operand is true. */ \
  X(Check,        "check",         1,         kEffect, Check,        0) \
  /* Leaves by its exit if a warning has been recorded, and is yet to be given. */ \
  X(CheckNoWarning, "check_no_warning", 0,     kEffect, None,         0) \
  /* Reports arithmetic errors if the operand is true. */ \
  X(ReportIf,     "report_if",     1,         kEffect, ReportIf,     0) \
  /* (first, second, result): reports the error of a scalar operation, if its result shows one. */ \
  X(ReportResult, "report_result", 3,         kEffect, ReportResult, 0) \
  /* Asks the host for one of its own operations. The operands are passed as a snapshot's values are. */ \
  X(Host,         "host",          kVariadic, kEffect, Host,         0) \
  /* Whether the function with that constant number is the one being run; see functions.h. */ \
  X(IsFunction,   "is_function",   1,         kEffect, None,         0) \
  /* Its results are the arguments of that function. It must be the function's first node. */ \
  X(Arguments,    "arguments",     0,         kEffect, None,         0) \
  /* Counts its operand as work done by a loop that has no poll. */ \
  X(ConsumeFuel,  "consume_fuel",  1,         kEffect, None,         0) \
  /* Lets the host run, if enough work has been done since the last time. */ \
  X(Poll,         "poll",          0,         kEffect, Poll,         0) \
  /* (iterations, whether they are independent): the next loop runs in vectors. */ \
  X(Vectorize,    "vectorize",     2,         kEffect, Vectorize,    0) \
  /* (iterations, whether they are independent, views of what they write...): the next loop runs on */ \
  /* several threads; see `runtime::RunParallelLoop`. */ \
  X(ParallelFor,  "parallel_for",  kVariadic, kEffect, ParallelFor,  0)

// Structured control flow.
#define SF_CONTROL_OPS(X) \
  /* Runs its region until a `break` to it, whose operands become its results. */ \
  X(Block,    "block",    0,         kEffect,     None, 0) \
  X(If,       "if",       1,         kTerminator, If,   0) \
  /* Its operands, and those of each `continue` to it, become its region's parameters. */ \
  X(Loop,     "loop",     kVariadic, kTerminator, None, 0) \
  X(Break,    "break",    kVariadic, kTerminator, None, 0) \
  X(Continue, "continue", kVariadic, kTerminator, None, 0) \
  /* Leaves the compiled region. */ \
  X(Exit,     "exit",     0,         kTerminator, None, 0)

// These replace the array operations when the graph is lowered. The operands of the first three are
// laid out as the runtime's function wants them.
#define SF_LOWERED_OPS(X) \
  X(Allocate,    "allocate",     kVariadic, kRead,   Allocate, 0) \
  X(Launch,      "launch",       kVariadic, kEffect, None,     0) \
  X(CallRoutine, "call_routine", kVariadic, kEffect, Routine,  0) \
  /* These add one to a buffer's count of references, and take one from it. */ \
  X(Retain,      "retain",       1,         kEffect, None,     0) \
  X(Release,     "release",      1,         kEffect, None,     0) \
  /* A pointer into a buffer. */ \
  X(Data,        "data",         1,         kPure,   Data,     0) \
  /* (pointer, bytes) and (pointer, later pointer). */ \
  X(Offset,      "offset",       2,         kPure,   None,     0) \
  X(Distance,    "distance",     2,         kPure,   None,     0) \
  X(Load,        "load",         1,         kRead,   Access,   0) \
  X(Store,       "store",        2,         kEffect, Access,   0)

#define SF_ELEMENTWISE_OPS(X) \
  SF_ARITHMETIC_OPS(X) SF_MATH_OPS(X) SF_PREDICATE_OPS(X) SF_OTHER_ELEMENTWISE_OPS(X)
#define SF_NON_ELEMENTWISE_OPS(X) \
  SF_SCALAR_OPS(X) SF_ARRAY_OPS(X) SF_RUNTIME_OPS(X) SF_CONTROL_OPS(X) SF_LOWERED_OPS(X)
// clang-format on

// `SF_CASES(SF_MATH_OPS)` stands for the case labels of a whole table. A switch may use it for a
// table whose operations it treats alike for a reason that will hold for new ones too.
#define SF_CASE_LABEL(op, ...) case ::stillframe::ir::Op::k##op:
#define SF_CASES(table) table(SF_CASE_LABEL)

enum class Op : uint8_t {
#define SF_ENUMERATOR(op, ...) k##op,
  SF_ELEMENTWISE_OPS(SF_ENUMERATOR) SF_NON_ELEMENTWISE_OPS(SF_ENUMERATOR)
#undef SF_ENUMERATOR
};

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  OpClass op_class;
  uint32_t errors;
  // The rest are for elementwise operations only.
  int cost = 0;
  std::string_view library = {};
  uint8_t support = kNeither;
};

inline constexpr std::array kOps = {
#define SF_ELEMENTWISE_ROW(op, name, arity, op_class, attributes, cost, errors, library, support) \
  OpInfo{Op::k##op, name, arity, OpClass::op_class, errors, cost, library, support},
#define SF_OTHER_ROW(op, name, arity, op_class, attributes, errors) \
  OpInfo{Op::k##op, name, arity, OpClass::op_class, errors},
    SF_ELEMENTWISE_OPS(SF_ELEMENTWISE_ROW) SF_NON_ELEMENTWISE_OPS(SF_OTHER_ROW)
#undef SF_ELEMENTWISE_ROW
#undef SF_OTHER_ROW
};

using stillframe::Info;
constexpr const OpInfo& Info(Op op) { return kOps[static_cast<int>(op)]; }

constexpr bool IsUfunc(Op op) {
  return Info(op).op_class == OpClass::kUfunc || Info(op).op_class == OpClass::kPredicate;
}
constexpr bool IsElementwise(Op op) {
  return IsUfunc(op) || Info(op).op_class == OpClass::kElementwise;
}
// Whether the result depends on the operands alone. For arrays, that includes their contents.
constexpr bool IsPure(Op op) { return IsElementwise(op) || Info(op).op_class == OpClass::kPure; }
// Whether a node has to run even if nothing uses its results.
constexpr bool HasEffect(Op op) { return !IsPure(op) && Info(op).op_class != OpClass::kRead; }
constexpr bool IsView(Op op) {
  return op == Op::kView || op == Op::kReshape || op == Op::kRestride;
}
constexpr bool IsBitwise(Op op) {
  return op == Op::kAnd || op == Op::kOr || op == Op::kXor || op == Op::kInvert ||
         op == Op::kLeftShift || op == Op::kRightShift;
}

// Whether the last bit of a floating-point result depends on the method that computes it.
constexpr bool IsMathFunction(Op op) {
  return (IsUfunc(op) && !Info(op).library.empty() && op != Op::kFloorDivide &&
          op != Op::kRemainder && op != Op::kFmod) ||
         op == Op::kCube || op == Op::kFourthPower;
}
// A maths function calls the host's own loop, and so has NumPy's bits, unless it is approximate.
constexpr bool UsesHostLoop(Op op, DType dtype, bool is_approximate) {
  return IsMathFunction(op) && (dtype == DType::kFloat32 || dtype == DType::kFloat64) &&
         !is_approximate;
}
// The number by which compiled code finds that loop; see runtime/math/host_math.h.
constexpr int64_t HostLoopSlot(Op op, DType dtype) {
  return (2 * static_cast<int64_t>(op)) + (dtype == DType::kFloat64 ? 1 : 0);
}
// With these exponents, a power needs only a few products or a square root.
constexpr bool IsSimpleExponent(double exponent) {
  return exponent == 2 || exponent == 3 || exponent == 4 || exponent == 0.5;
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
