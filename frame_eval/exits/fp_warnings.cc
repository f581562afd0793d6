#include "frame_eval/exits/fp_warnings.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "frame_eval/cpython/frame.h"

namespace stillframe {
namespace {

struct ErrorName {
  uint32_t error;
  const char* in_errstate;
  const char* in_warning;
};
constexpr std::array kErrorNames = {ErrorName{kDivideByZero, "divide", "divide by zero"},
                                    ErrorName{kOverflow, "over", "overflow"},
                                    ErrorName{kInvalid, "invalid", "invalid value"}};

// A filter is (action, message, category, module, line).
bool WarningMayRaise() {
  const PyRef filters = FindInModule("warnings", "filters");
  if (!filters || !PyList_Check(filters.get())) return true;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(filters.get()); ++i) {
    PyObject* filter = PyList_GET_ITEM(filters.get(), i);
    if (!PyTuple_Check(filter) || PyTuple_GET_SIZE(filter) != 5) return true;
    if (PyErr_GivenExceptionMatches(PyExc_RuntimeWarning, PyTuple_GET_ITEM(filter, 2)) == 0)
      continue;
    if (ToString(PyTuple_GET_ITEM(filter, 0)) == "error") return true;
    if (PyTuple_GET_ITEM(filter, 1) == Py_None && PyTuple_GET_ITEM(filter, 3) == Py_None &&
        ToString(PyTuple_GET_ITEM(filter, 4)) == "0") {
      return false;
    }
  }
  return false;
}

std::optional<ErrorPolicy> ReadPolicy() {
  const PyRef geterr = FindInModule("numpy", "geterr");
  const PyRef modes = geterr ? Insist([&] { return PyObject_CallNoArgs(geterr.get()); }) : PyRef();
  if (!modes) return std::nullopt;
  const auto mode_of = [&](const char* name) {
    return ToString(PyDict_GetItemString(modes.get(), name));
  };
  const bool may_raise = WarningMayRaise();
  ErrorPolicy policy = {.needs_interpreter = mode_of("under") != "ignore"};
  for (const ErrorName& name : kErrorNames) {
    const std::string mode = mode_of(name.in_errstate);
    if (mode == "ignore") continue;
    policy.errstate_acts |= mode != "warn";
    (mode == "warn" && !may_raise ? policy.warning_errors : policy.stopping_errors) |= name.error;
  }
  return policy;
}

}  // namespace

ErrorPolicy ErrorPolicy::Current(PyThreadState* thread) {
  // NumPy keeps its error state in a context variable, as an object that it never changes.
  static PyObject* variable = nullptr;
  static PyObject* known_state = nullptr;
  static long known_filters = -1;
  static ErrorPolicy known_policy;
  constexpr ErrorPolicy kUnknown = {.needs_interpreter = true};
  if (variable == nullptr) {
    variable = FindInModule("numpy._core._multiarray_umath", "_extobj_contextvar").release();
  }
  PyObject* found = nullptr;
  if (variable == nullptr || PyContextVar_Get(variable, nullptr, &found) < 0) {
    DropError();
    return ReadPolicy().value_or(kUnknown);
  }
  PyRef state = PyRef::Steal(found);
  const long filters = cpython::WarningFiltersVersion(thread);
  if (state.get() != known_state || filters != known_filters) {
    const std::optional<ErrorPolicy> policy = ReadPolicy();
    if (!policy.has_value()) return kUnknown;
    known_policy = *policy;
    known_filters = filters;
    Py_XSETREF(known_state, state.release());
  }
  return known_policy;
}

bool WarnOfFpError(uint32_t error, const ir::ErrorSite& site,
                   const std::vector<ir::SourceLocation>& locations,
                   absl::FunctionRef<PyObject*(int location)> globals_at) {
  std::vector<std::string> suspects;
  const ir::ErrorSource* likeliest = nullptr;
  // Sums and products are invalid only after something else has made an infinity.
  const auto is_plain_arithmetic = [](const ir::ErrorSource& source) {
    return source.errors == Info(ir::Op::kAdd).errors;
  };
  for (const ir::ErrorSource& source : site.sources) {
    if ((source.errors & error) == 0) continue;
    if (likeliest == nullptr || (is_plain_arithmetic(*likeliest) && !is_plain_arithmetic(source))) {
      likeliest = &source;
    }
    if (std::ranges::count(suspects, source.name) == 0) suspects.push_back(source.name);
  }
  if (likeliest == nullptr) return true;
  const ErrorName& name = *std::ranges::find(kErrorNames, error, &ErrorName::error);
  const PyRef text =
      ToPython(absl::StrCat(name.in_warning, " encountered in ", absl::StrJoin(suspects, " or ")));
  const ir::SourceLocation& location = locations[likeliest->location];
  const PyRef file = ToPython(location.file);
  const PyRef registry_name = ToPython("__warningregistry__");
  const PyRef new_registry = PyRef::Steal(PyDict_New());
  if (!text || !file || !registry_name || !new_registry) return false;
  PyObject* globals = globals_at(likeliest->location);
  PyObject* registry = PyDict_SetDefault(globals, registry_name.get(), new_registry.get());
  return registry != nullptr &&
         PyErr_WarnExplicitObject(PyExc_RuntimeWarning, text.get(), file.get(), location.line,
                                  PyDict_GetItemString(globals, "__name__"), registry) == 0;
}

}  // namespace stillframe
