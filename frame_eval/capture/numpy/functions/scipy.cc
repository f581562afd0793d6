// Registers SciPy's functions, if the program has imported it. `logsumexp`, `softmax` and
// `log_softmax` are compiled, and other common functions are library calls.
#include "absl/strings/str_split.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/support/trials.h"

namespace stillframe::capture::numpy {
namespace {

struct SciPyModule {
  const char* name;
  const char* functions;
  FunctionTable::Effect effect;
};

// The functions of `ndimage` count as writing, since they take an `output` in varying positions.
constexpr std::array kSciPyModules = {
    SciPyModule{"scipy.linalg",
                "solve solve_triangular solve_banded solveh_banded solve_toeplitz inv det norm "
                "lstsq pinv lu lu_factor lu_solve "
                "cholesky cho_factor cho_solve qr svd svdvals eig eigh eigvals eigvalsh "
                "eigh_tridiagonal expm toeplitz block_diag",
                FunctionTable::Effect::kReads},
    SciPyModule{"scipy.fft",
                "fft ifft fft2 ifft2 fftn ifftn rfft irfft rfft2 irfft2 rfftn irfftn dct idct dst "
                "idst dctn idctn dstn idstn fftfreq "
                "rfftfreq fftshift ifftshift next_fast_len",
                FunctionTable::Effect::kReads},
    SciPyModule{
        "scipy.ndimage",
        "convolve convolve1d correlate correlate1d gaussian_filter gaussian_filter1d "
        "uniform_filter uniform_filter1d "
        "median_filter maximum_filter minimum_filter laplace sobel label binary_erosion "
        "binary_dilation binary_opening "
        "binary_closing binary_fill_holes distance_transform_edt map_coordinates shift zoom rotate",
        FunctionTable::Effect::kWrites},
};

Nd ScoresOf(Context& context, const Call& call, const AbstractValue* given) {
  if (!given->is_array() || given->rank() == 0 || !IsFloat(given->dtype()) ||
      given->dtype() == DType::kFloat16)
    Refuse(call);
  Nd scores(context, given);
  Expect(context, context.builder.Less(context.builder.Int(0), scores.size()));
  return scores;
}

Nd FiniteOrZero(const Nd& numbers) {
  return Where(Apply("isfinite", {numbers}), numbers, numbers.AsOperand(0));
}

// Calls `compute`, and suppresses the warnings of the array operations that it emits.
Nd Quietly(Context& context, absl::FunctionRef<Nd()> compute) {
  const size_t first = context.builder.region()->nodes.size();
  const ir::Region* region = context.builder.region();
  Nd result = compute();
  for (size_t i = first; i < region->nodes.size(); ++i) region->nodes[i]->is_quiet = true;
  return result;
}

// The largest terms are counted separately, so that `log1p` keeps the precision of a small
// remainder.
const AbstractValue* LogSumExp(Context& context, const Call& call) {
  const auto [a, axis, b, keepdims] = call.Bind(1, {"a", "axis", "b", "keepdims"});
  RefuseIfGiven(call, {b});
  if (!PassesTrial("logsumexp_is_as_known")) RefuseIfExact(context);
  const Nd scores = ScoresOf(context, call, a);
  const ir::AxisSet axes = ReducedAxes(scores, axis);
  const bool keeps_axes = ParseFlag(context, keepdims);
  const Nd result = Quietly(context, [&] {
    const Nd top = Reduce(Op::kMaximum, scores, axes, true);
    const Nd is_top = Equal(scores, top);
    const Nd weights = Apply("exp", {scores - FiniteOrZero(top)});
    // The largest terms have a weight of exactly 1. Subtracting 1 gives 0 but, unlike a constant 0,
    // keeps their derivatives.
    const Nd rest = Sum(
        Where(is_top, Where(Apply("isfinite", {top}), weights - 1, scores.AsOperand(0)), weights),
        axes, true);
    const Nd count = Sum(is_top.As(scores.dtype()), axes, true);
    return Apply("log1p", {rest / count}) + Apply("log", {count}) + top;
  });
  return (keeps_axes ? result : Reduce(Op::kMaximum, result, axes)).abstract_value();
}

const AbstractValue* Softmax(Context& context, const Call& call) {
  const auto [x, axis] = call.Bind(1, {"x", "axis"});
  if (!PassesTrial("softmax_is_as_known")) RefuseIfExact(context);
  const Nd scores = ScoresOf(context, call, x);
  const ir::AxisSet axes = ReducedAxes(scores, axis);
  const Nd weights = Apply("exp", {scores - Reduce(Op::kMaximum, scores, axes, true)});
  return (weights / Sum(weights, axes, true)).abstract_value();
}

const AbstractValue* LogSoftmax(Context& context, const Call& call) {
  const auto [x, axis] = call.Bind(1, {"x", "axis"});
  if (!PassesTrial("softmax_is_as_known")) RefuseIfExact(context);
  const Nd scores = ScoresOf(context, call, x);
  const ir::AxisSet axes = ReducedAxes(scores, axis);
  const Nd shifted = scores - FiniteOrZero(Reduce(Op::kMaximum, scores, axes, true));
  const Nd total = Sum(Apply("exp", {shifted}), axes, true);
  return (shifted - Quietly(context, [&] { return Apply("log", {total}); })).abstract_value();
}

}  // namespace

void AddSciPy(FunctionTable& table) {
  table.Add("scipy.special", "logsumexp", LogSumExp, FunctionTable::Effect::kReads);
  table.Add("scipy.special", "softmax", Softmax, FunctionTable::Effect::kReads);
  table.Add("scipy.special", "log_softmax", LogSoftmax, FunctionTable::Effect::kReads);
  for (const auto& [module, functions, effect] : kSciPyModules) {
    for (const auto name : absl::StrSplit(functions, ' '))
      table.Add(module, std::string(name), {}, effect);
  }
}

}  // namespace stillframe::capture::numpy
