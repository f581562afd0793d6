#include "frame_eval/deopt/fp_warnings.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <string>

#include "absl/strings/str_cat.h"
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

// Gives quick access to the parts of the `warnings` module that are checked on every call.
class WarningsModule {
 public:
  static const WarningsModule& Get() {
    // Importing may let another thread run, which must not wait for a static's initialisation.
    static const WarningsModule* instance = nullptr;
    if (instance == nullptr) instance = new WarningsModule;
    return *instance;
  }

  // With context-aware warnings, `catch_warnings` keeps its filters and its list in this object.
  PyRef Context() const {
    PyObject* context = nullptr;
    if (context_variable_ && PyContextVar_Get(context_variable_.get(), nullptr, &context) < 0)
      DropError();
    return PyRef::Steal(context);
  }

  // Returns `warnings.showwarning`, borrowed, or null.
  PyObject* Hook() const {
    return globals_ ? PyDict_GetItemWithError(globals_.get(), hook_name_.get()) : nullptr;
  }

 private:
  WarningsModule()
      : globals_(FindInModule("warnings", "__dict__")),
        hook_name_(PyRef::Steal(PyUnicode_InternFromString("showwarning"))) {
    const PyRef uses_context = FindInModule("warnings", "_use_context");
    if (uses_context && PyObject_IsTrue(uses_context.get()) == 1)
      context_variable_ = FindInModule("warnings", "_warnings_context");
  }

  PyRef globals_;
  PyRef hook_name_;
  PyRef context_variable_;
};

// The list that `catch_warnings(record=True)` is filling, if any.
PyRef FindRecord(PyObject* context) {
  if (context != nullptr) {
    PyRef log = FindAttribute(context, "log");
    if (log && PyList_Check(log.get())) return log;
  }
  const PyRef show = FindAttribute(FindModule("warnings").get(), "_showwarnmsg_impl");
  return show ? FindAttribute(show.get(), "__self__") : PyRef();
}

// The standard library's hooks only write a message, which compiled code cannot notice.
bool IsUsersHook(PyObject* hook) {
  if (hook == nullptr) return false;
  const PyRef module = FindAttribute(hook, "__module__");
  const std::string name = module ? ToString(module.get()) : "";
  return name != "warnings" && name != "_py_warnings" && name != "logging";
}

// Whether a filter may turn a `RuntimeWarning` into an exception. A filter is a tuple of action,
// message, category, module and line.
bool WarningMayRaise(PyObject* context) {
  PyRef filters = context != nullptr ? FindAttribute(context, "_filters") : PyRef();
  if (!filters) filters = FindInModule("warnings", "filters");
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

// Reads NumPy's settings, as if every warning could wait.
std::optional<ErrorPolicy> ReadSettings() {
  const PyRef geterr = FindInModule("numpy", "geterr");
  const PyRef modes =
      geterr ? RetryIfInterrupted([&] { return PyObject_CallNoArgs(geterr.get()); }) : PyRef();
  if (!modes) return std::nullopt;
  const auto mode_of = [&](const char* name) {
    return ToString(PyDict_GetItemString(modes.get(), name));
  };
  const PyRef getbufsize = FindInModule("numpy", "getbufsize");
  const PyRef size = RetryIfInterrupted([&] { return PyObject_CallNoArgs(getbufsize.get()); });
  if (!size) return std::nullopt;
  ErrorPolicy policy = {.needs_cpython = mode_of("under") != "ignore" ||
                                         PyLong_AsLong(size.get()) != runtime::kNumpyBufferSize};
  for (const ErrorName& name : kErrorNames) {
    const std::string mode = mode_of(name.in_errstate);
    if (mode == "ignore") continue;
    (mode == "warn" ? policy.warning_errors : policy.stopping_errors) |= name.error;
  }
  return policy;
}

// Each `with np.errstate` makes a new state. Its capsule begins with the modes and the size of the
// buffer, which tell it from states with other settings.
std::optional<ErrorPolicy> SettingsOf(PyObject* state) {
  struct Fields {
    int modes;
    Py_ssize_t buffer_size;
  };
  static auto& known = *new std::map<int, ErrorPolicy>;
  constexpr const char* kName = "numpy.ufunc.extobj";
  if (PyCapsule_IsValid(state, kName) == 0) return ReadSettings();
  const auto& fields = *static_cast<const Fields*>(PyCapsule_GetPointer(state, kName));
  if (fields.buffer_size != runtime::kNumpyBufferSize) return ReadSettings();
  const auto found = known.find(fields.modes);
  if (found != known.end()) return found->second;
  const std::optional<ErrorPolicy> settings = ReadSettings();
  if (settings.has_value()) known[fields.modes] = *settings;
  return settings;
}

// One warning's text and place.
struct Message {
  const ir::ErrorSource* source;
  const ErrorName* name;
  int snapshot;
  int64_t repeats;

  bool ReadsLike(const Message& other) const {
    return name == other.name && source->name == other.source->name &&
           source->location == other.source->location;
  }
};

// Guesses the source of an error whose step is unknown. That happens if all candidates would give
// the same warning, if the error arose in combining the parts of a reduction, or on the NPU.
const ir::ErrorSource* LikeliestSource(const ir::ErrorSite& site, uint32_t error) {
  const auto likelihood = [](const ir::ErrorSource& source) {
    if (source.slot == runtime::kCombiningSlot) return 2;
    // Sums and products are invalid only after something else has made an infinity.
    return source.errors == Info(ir::Op::kAdd).errors ? 0 : 1;
  };
  const ir::ErrorSource* likeliest = nullptr;
  for (const ir::ErrorSource& source : site.sources) {
    if ((source.errors & error) != 0 &&
        (likeliest == nullptr || likelihood(source) > likelihood(*likeliest)))
      likeliest = &source;
  }
  return likeliest;
}

void AddMessages(const runtime::FpWarning& warning, const ir::ErrorSite& site,
                 std::vector<Message>& messages) {
  for (const ErrorName& name : kErrorNames) {
    if ((warning.errors & name.error) == 0) continue;
    const ir::ErrorSource* likeliest =
        warning.slot == runtime::FpWarning::kUnknown ? LikeliestSource(site, name.error) : nullptr;
    for (const ir::ErrorSource& source : site.sources) {
      if (&source != likeliest &&
          (source.slot != warning.slot || (source.errors & name.error) == 0))
        continue;
      // One of NumPy's operations may be several steps, or be computed in several kernels.
      const Message added = {&source, &name, site.snapshot,
                             site.is_per_element ? 1 : warning.repeats};
      const auto same = std::ranges::find_if(messages, [&](const Message& known) {
        return known.snapshot == added.snapshot && known.ReadsLike(added);
      });
      if (same == messages.end()) {
        messages.push_back(added);
      } else {
        same->repeats = std::max(same->repeats, added.repeats);
      }
    }
  }
}

// Fusion reorders operations, but never across a snapshot, so each snapshot's messages are sorted
// separately.
void SortByProgramOrder(std::vector<Message>& messages) {
  for (auto first = messages.begin(); first != messages.end();) {
    const auto last = std::find_if(first, messages.end(), [&](const Message& message) {
      return message.snapshot != first->snapshot;
    });
    std::ranges::sort(first, last, {}, [](const Message& message) {
      return std::pair(message.source->position, message.name);
    });
    first = last;
  }
}

// Pairs each message with its locations. An operation that CSE has merged warns at each of its
// source lines. These lie in straight-line code, where locations are numbered in program order.
std::vector<std::pair<const Message*, int>> AtEachLocation(
    const std::vector<Message>& messages, const std::vector<ir::SourceLocation>& locations) {
  std::vector<std::pair<const Message*, int>> placed;
  for (const Message& message : std::views::reverse(messages)) {
    const std::vector<int>& merged = locations[message.source->location].merged;
    for (const int later : merged | std::views::drop(1)) {
      const auto follows = [later](const auto& other) { return other.second >= later; };
      placed.emplace(std::ranges::find_if(placed, follows), &message, later);
    }
    placed.emplace(placed.begin(), &message, merged.empty() ? message.source->location : merged[0]);
  }
  return placed;
}

bool Warn(const Message& message, int number, ir::SourceLocation location, PyObject* globals,
          LibraryLocations& in_library) {
  const std::string words =
      absl::StrCat(message.name->in_warning, " encountered in ", message.source->name);
  if (PyObject* place = in_library.Find(number, words)) {
    location.file = ToString(PyTuple_GET_ITEM(place, 0));
    location.line = static_cast<int>(PyLong_AsLong(PyTuple_GET_ITEM(place, 1)));
    globals = PyTuple_GET_ITEM(place, 2);
  }
  const PyRef text = ToPython(words);
  const PyRef file = ToPython(location.file);
  const PyRef registry_name = ToPython("__warningregistry__");
  const PyRef new_registry = PyRef::Steal(PyDict_New());
  if (!text || !file || !registry_name || !new_registry) return false;
  PyObject* registry = PyDict_SetDefault(globals, registry_name.get(), new_registry.get());
  return registry != nullptr &&
         PyErr_WarnExplicitObject(PyExc_RuntimeWarning, text.get(), file.get(), location.line,
                                  PyDict_GetItemString(globals, "__name__"), registry) == 0;
}

}  // namespace

ErrorPolicy ErrorPolicy::Current(PyThreadState* thread, const LoadedInputs& inputs) {
  // NumPy keeps its error state in a context variable, as an object that it never changes.
  static PyObject* variable = nullptr;
  static PyObject* known_state = nullptr;
  static PyObject* known_context = nullptr;
  static long known_filters = -1;
  static ErrorPolicy known_policy;
  static bool can_warnings_wait = false;
  // These two are only compared, so they are not owned and keep none of the user's objects alive.
  static const PyObject* known_hook = nullptr;
  static const PyObject* known_record = nullptr;
  constexpr ErrorPolicy kUnknown = {.needs_cpython = true};
  if (!HasNumpy()) return {};
  if (variable == nullptr) {
    variable = FindInModule("numpy._core._multiarray_umath", "_extobj_contextvar").release();
  }
  PyObject* found = nullptr;
  const bool has_state = variable != nullptr && PyContextVar_Get(variable, nullptr, &found) == 0;
  if (!has_state) DropError();
  PyRef state = PyRef::Steal(found);
  const WarningsModule& warnings = WarningsModule::Get();
  PyRef context = warnings.Context();
  const long filters = cpython::WarningFiltersVersion(thread);
  if (!has_state || state.get() != known_state) {
    const std::optional<ErrorPolicy> settings = SettingsOf(state.get());
    if (!settings.has_value()) return kUnknown;
    known_policy = *settings;
    state = PyRef::Steal(std::exchange(known_state, state.release()));
  }
  if (filters != known_filters || context.get() != known_context || warnings.Hook() != known_hook) {
    const PyRef hook = PyRef::Borrow(warnings.Hook());
    const PyRef record = FindRecord(context.get());
    can_warnings_wait = !WarningMayRaise(context.get()) && !IsUsersHook(hook.get());
    known_filters = filters;
    known_hook = hook.get();
    known_record = record.get();
    context = PyRef::Steal(std::exchange(known_context, context.release()));
  }
  ErrorPolicy policy = known_policy;
  if (!can_warnings_wait) policy.stopping_errors |= std::exchange(policy.warning_errors, 0);
  for (size_t i = 0; known_record != nullptr && i < inputs.objects.size(); ++i) {
    if (inputs.objects[i] == known_record)
      policy.stopping_errors |= std::exchange(policy.warning_errors, 0);
  }
  return policy;
}

PyObject* LibraryLocations::Find(int location, const std::string& text) {
  const auto call = calls_.find(location);
  if (call == calls_.end()) return nullptr;
  const std::pair key(location, text);
  if (!found_.contains(key)) {
    const PyRef locate = FindInModule("stillframe._jit.samples", "locate_warning");
    PyRef place = RetryIfInterrupted([&] {
      return PyObject_CallFunction(locate.get(), "Os", call->second.get(), text.c_str());
    });
    found_.emplace(key, place.get() != Py_None ? std::move(place) : PyRef());
  }
  return found_.at(key).get();
}

bool GiveFpWarnings(std::vector<runtime::FpWarning>& warnings,
                    const std::vector<ir::ErrorSite>& sites,
                    const std::vector<ir::SourceLocation>& locations, LibraryLocations& in_library,
                    absl::FunctionRef<PyObject*(int location)> globals_at) {
  std::vector<Message> messages;
  for (runtime::FpWarning& warning : warnings) {
    if (warning.repeats == 0) continue;
    AddMessages(warning, sites[warning.site], messages);
    warning.repeats = 0;
    warning.was_reported = true;
  }
  SortByProgramOrder(messages);
  for (const auto& [message, place] : AtEachLocation(messages, locations)) {
    for (int64_t repeat = 0; repeat < message->repeats; ++repeat) {
      if (!Warn(*message, place, locations[place], globals_at(place), in_library)) return false;
    }
  }
  return true;
}

void DropWarningsSince(int snapshot, bool is_in_loop, const std::vector<ir::ErrorSite>& sites,
                       runtime::CallContext& run) {
  for (runtime::FpWarning& warning : run.warnings) {
    if (sites[warning.site].snapshot != snapshot || warning.repeats == 0) continue;
    if (!is_in_loop || warning.first_poll == run.polls) {
      warning.repeats = 0;
    } else if (warning.repeats > 1 || warning.was_reported) {
      // If the last occurrence was from an earlier iteration after all, only a duplicate is lost.
      --warning.repeats;
    }
  }
}

}  // namespace stillframe
