#define STILLFRAME_DEFINES_NUMPY_API
#include "frame_eval/support/numpy.h"

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/kernels/dot.h"
#include "runtime/kernels/matrix_product.h"

namespace stillframe {
namespace {

// In the order of `DType`.
constexpr std::array<int, kDTypeCount> kTypeNumbers = {
    NPY_BOOL,   NPY_INT8,   NPY_INT16,   NPY_INT32,   NPY_INT64, NPY_UINT8,     NPY_UINT16,
    NPY_UINT32, NPY_UINT64, NPY_FLOAT32, NPY_FLOAT64, NPY_HALF,  NPY_COMPLEX64, NPY_COMPLEX128};

std::array<PyArray_Descr*, kDTypeCount> descrs;
bool has_numpy = false;
Release release;

void UseStandInApi() {
  constexpr size_t kMostEntries = 512;
  static PyTypeObject stand_in = {};
  static std::array<void*, kMostEntries> entries;
  static PyArray_Descr descr = {.typeobj = &stand_in};
  entries.fill(&stand_in);
  descrs.fill(&descr);
  PyArray_API = entries.data();
}

[[maybe_unused]] const bool kHasStandIns = (UseStandInApi(), true);

std::optional<DType> DTypeOfNumber(int type_number) {
  const auto* found = std::ranges::find(kTypeNumbers, type_number);
  if (found == kTypeNumbers.end()) return std::nullopt;
  return static_cast<DType>(found - kTypeNumbers.begin());
}

}  // namespace

bool HasNumpy() { return has_numpy; }

bool NoticeNumpy() {
  // NumPy's own loader would print an error if the API were missing.
  if (!has_numpy && IsImported("numpy") &&
      FindInModule("numpy._core._multiarray_umath", "_ARRAY_API") && !ImportNumpy())
    DropError();
  return has_numpy;
}

bool ImportNumpy() {
  if (has_numpy) return true;
  ImportModule("numpy");
  if (_import_array() < 0) {
    UseStandInApi();
    return false;
  }
  std::ranges::transform(kTypeNumbers, descrs.begin(), PyArray_DescrFromType);
  const PyRef matmul = FindInModule("numpy._core._multiarray_umath", "matmul");
  if (!matmul) {
    PyErr_SetString(PyExc_ImportError, "stillframe needs NumPy 2");
    return false;
  }
  const auto* ufunc = reinterpret_cast<PyUFuncObject*>(matmul.get());
  for (ptrdiff_t loop = 0; loop < ufunc->ntypes; ++loop) {
    if (const std::optional<DType> dtype = DTypeOfNumber(ufunc->types[loop * ufunc->nargs])) {
      runtime::SetMatmulLoop(*dtype, ufunc->functions[loop], ufunc->data[loop]);
    }
  }
  for (const DType dtype : {DType::kFloat32, DType::kFloat64})
    runtime::SetDotFunction(dtype, PyDataType_GetArrFuncs(DescrOf(dtype))->dotfunc);
  const PyRef version = FindInModule("numpy", "__version__");
  const std::vector<std::string> parts =
      absl::StrSplit(version ? ToString(version.get()) : "", '.');
  if (parts.size() < 2 || !absl::SimpleAtoi(parts[0], &release.first) ||
      !absl::SimpleAtoi(parts[1], &release.second))
    release = {INT_MAX, 0};
  return has_numpy = true;
}

Release NumpyRelease() { return release; }

PyArray_Descr* DescrOf(DType dtype) { return descrs[static_cast<int>(dtype)]; }

std::optional<DType> DTypeOf(const PyArray_Descr* descr) {
  if (!PyArray_ISNBO(descr->byteorder) || PyDataType_METADATA(descr) != nullptr ||
      PyDataType_HASFIELDS(descr)) {
    return std::nullopt;
  }
  return DTypeOfNumber(descr->type_num);
}

std::optional<DType> DTypeOfScalarType(const PyTypeObject* type) {
  if (!has_numpy) return std::nullopt;
  const auto* found = std::ranges::find(descrs, type, &PyArray_Descr::typeobj);
  if (found == descrs.end()) return std::nullopt;
  return static_cast<DType>(found - descrs.begin());
}

}  // namespace stillframe
