// Registers NumPy's functions in the function table.
//
// The families in functions/ add their own handlers. This file lists the functions that have no
// handler. Knowing their effects lets a region make a library call to them, rather than end in a
// graph break.

#include "absl/strings/str_split.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture::numpy {
namespace {

using enum FunctionTable::Effect;

struct Functions {
  std::string_view owner;  // A prefix after `np.`, or a class.
  const char* names;
  FunctionTable::Effect effect = kReads;
};

constexpr const char* kDraws =
    "beta binomial bytes chisquare choice dirichlet exponential f gamma geometric gumbel "
    "hypergeometric "
    "laplace logistic lognormal logseries multinomial multivariate_hypergeometric "
    "multivariate_normal "
    "negative_binomial noncentral_chisquare noncentral_f pareto permutation permuted poisson power "
    "rayleigh "
    "standard_cauchy standard_exponential standard_gamma standard_t triangular vonmises wald "
    "weibull zipf";

// None of these keeps its arguments, changes an array's shape or flags, or touches a file.
constexpr std::array kLibrary = {
    Functions{
        "",
        "sort argsort lexsort partition argpartition sort_complex unique unique_all unique_counts "
        "unique_inverse unique_values isin in1d intersect1d union1d setdiff1d setxor1d"},
    Functions{"",
              "median percentile quantile nanmedian nanpercentile nanquantile corrcoef histogram2d "
              "histogramdd histogram_bin_edges cumulative_sum cumulative_prod trapezoid trapz "
              "ediff1d unwrap"},
    Functions{
        "",
        "polyfit polyval polyder polyint polyadd polysub polymul polydiv poly roots vander kron "
        "sinc i0 bartlett blackman hamming hanning kaiser geomspace real_if_close"},
    Functions{
        "",
        "insert delete resize trim_zeros block hsplit vsplit dsplit unstack rot90 rollaxis "
        "atleast_3d "
        "broadcast_arrays broadcast_shapes matrix_transpose diagflat choose compress extract ix_ "
        "triu_indices tril_indices triu_indices_from tril_indices_from diag_indices "
        "diag_indices_from "
        "ravel_multi_index packbits unpackbits astype require asarray_chkfinite "
        "apply_along_axis apply_over_axes piecewise"},
    Functions{
        "",
        "isreal iscomplex isfortran iterable array_equiv min_scalar_type isdtype "
        "common_type may_share_memory shares_memory einsum_path longdouble clongdouble longlong "
        "ulonglong"},
    Functions{"", "fix isposinf isneginf fromiter", kWrites},
    Functions{"", "put put_along_axis putmask place", kOnlyWrites},
    Functions{
        "linalg.",
        "eig eigh eigvals eigvalsh svd svdvals qr lstsq pinv slogdet matrix_power matrix_rank "
        "cond multi_dot tensorsolve tensorinv matrix_norm vector_norm cross diagonal matmul "
        "matrix_transpose outer tensordot trace vecdot"},
    Functions{"fft.", "hfft ihfft fftfreq rfftfreq fftshift ifftshift"},
    Functions{"lib.scimath.", "sqrt log log2 log10 logn power arccos arcsin arctanh"},
    Functions{"polynomial.polynomial.", "polyval polyfit polyder polyint polyvander"},
    Functions{"polynomial.legendre.", "leggauss legval legfit"},
    Functions{"polynomial.chebyshev.", "chebval chebfit chebgauss"},
    Functions{"polynomial.hermite.", "hermgauss hermval"},
    Functions{"lib.stride_tricks.", "as_strided"},
    Functions{"random.",
              "default_rng Generator RandomState SeedSequence PCG64 MT19937 Philox SFC64"},
    Functions{"random.", "seed", kOnlyWrites},
    Functions{"ndarray", "argsort argpartition choose compress tolist tobytes view"},
    Functions{"ndarray", "sort partition put", kOnlyWrites},
    Functions{"Generator", kDraws, kWrites},
    Functions{"Generator", "shuffle", kOnlyWrites},
    Functions{"RandomState", kDraws, kWrites},
    Functions{"RandomState", "shuffle seed", kOnlyWrites},
};

void AddMethods(FunctionTable& table, const char* module, const Functions& methods) {
  table.WhenImported(module, [&table, module, methods] {
    const auto& [owner, names, effect] = methods;
    const PyRef type = FindInModule(module, std::string(owner).c_str());
    for (const auto name : absl::StrSplit(names, ' '))
      table.AddMethod(AsType(type.get()), std::string(name).c_str(), {}, effect);
  });
}

void AddImportedNumpy(FunctionTable& table) {
  for (const auto add :
       {AddUfuncMethods, AddSelection,  AddReductions, AddNanFunctions,  AddStatistics,
        AddSearching,    AddHistograms, AddCreation,   AddRanges,        AddMatrices,
        AddAttributes,   AddShapes,     AddAxes,       AddJoining,       AddRearranging,
        AddDifferences,  AddProducts,   AddEinsum,     AddLinearAlgebra, AddRandom,
        AddFourier,      AddSciPy})
    add(table);
  for (const Functions& functions : kLibrary) {
    const auto& [owner, names, effect] = functions;
    if (owner != "ndarray" && !owner.ends_with('.') && !owner.empty()) {
      AddMethods(table, "numpy.random", functions);
      continue;
    }
    for (const auto piece : absl::StrSplit(names, ' ')) {
      const std::string name(piece);
      if (owner == "ndarray") {
        table.AddArrayMethod(name, {}, effect);
      } else {
        table.AddNumpy(std::string(owner) + name, {}, effect);
      }
    }
  }
}

}  // namespace

void AddNumpy(FunctionTable& table) {
  table.WhenImported("numpy", [&table] {
    if (NoticeNumpy()) AddImportedNumpy(table);
  });
  AddPythonsRandom(table);
  // The other methods of `random.Random` are inlined, and end up calling these or `random`.
  AddMethods(table, "random", {"Random", "getrandbits sample choices", kWrites});
  AddMethods(table, "random", {"Random", "seed", kOnlyWrites});
}

}  // namespace stillframe::capture::numpy
