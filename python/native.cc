// Defines the extension module `stillframe._native`, through which Python reaches the compiler.
//
// The functions here only convert arguments and results, and leave the work to frame_eval and the
// runtime. `_native.pyi` gives their types.
#include <array>

#include "frame_eval/api/explain.h"
#include "frame_eval/api/packages.h"
#include "frame_eval/api/report.h"
#include "frame_eval/cpython/diversion.h"
#include "frame_eval/cpython/self_check.h"
#include "frame_eval/dispatch/accelerate.h"
#include "frame_eval/dispatch/activation.h"
#include "frame_eval/dispatch/last_failure.h"
#include "frame_eval/dispatch/loop_entry.h"
#include "frame_eval/dispatch/run_frame.h"
#include "frame_eval/dispatch/static_function.h"
#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/hook/pauses.h"
#include "frame_eval/manager/npu.h"
#include "frame_eval/support/capsule.h"
#include "frame_eval/support/numpy.h"
#include "frame_eval/tiering/budget.h"
#include "frame_eval/tiering/process.h"
#include "runtime/memory/allocator.h"
#include "runtime/memory/pool.h"
#include "runtime/tally.h"
#include "runtime/threads/thread_pool.h"

namespace stillframe {
namespace {

// Has CPython bind a call's arguments, and gives the frame to `inspect` in place of running it.
PyObject* InspectCall(PyObject* function, PyObject* positional, PyObject* keywords,
                      absl::FunctionRef<PyObject*(cpython::Frame)> inspect) {
  class Inspector final : public FrameInterceptor {
   public:
    Inspector(PyObject* function, absl::FunctionRef<PyObject*(cpython::Frame)> inspect)
        : function_(function), inspect_(inspect) {}

   private:
    bool Wants(PyCodeObject* code) const override { return code == CodeOf(function_); }

    PyObject* Run(cpython::Frame frame) override {
      Disarm();
      return frame.Finish(inspect_(frame));
    }

    PyObject* function_;
    absl::FunctionRef<PyObject*(cpython::Frame)> inspect_;
  };
  Inspector inspector(function, inspect);  // NOLINT(misc-const-correctness): the hook changes it.
  return PyObject_Call(function, positional, keywords);
}

// A converter for the "O&" format of `PyArg_ParseTuple`. The object is an `_options.Options`.
int ReadOptions(PyObject* given, Options* options) {
  int whole_graph = 0;
  int fastmath = 0;
  int reuses_buffers = 0;
  int computes_in_place = 0;
  int threads = 0;
  int device = 0;
  int has_no_fallback = 0;
  long long calls_between_releases = 0;
  const int status = PyArg_ParseTuple(given, "ppppiLip", &whole_graph, &fastmath, &reuses_buffers,
                                      &computes_in_place, &threads, &calls_between_releases,
                                      &device, &has_no_fallback);
  *options = {whole_graph != 0,
              {fastmath != 0, static_cast<Processor>(device)},
              {threads, reuses_buffers != 0, computes_in_place != 0},
              calls_between_releases,
              has_no_fallback != 0};
  return status;
}

// This and the next are "O&" converters too.
int ReadFunction(PyObject* given, PyObject** function) {
  *function = given;
  if (PyFunction_Check(given)) return 1;
  PyErr_SetString(PyExc_TypeError, "expected a Python function");
  return 0;
}

int ReadAcceleration(PyObject* given, std::shared_ptr<Acceleration>* acceleration) {
  *acceleration = FromCapsule<Acceleration>(given);
  return *acceleration != nullptr ? 1 : 0;
}

// `functions` is a tuple, and `given` an `_options.Options`.
PyRef ReadDecoration(PyObject* functions, PyObject* given) {
  Options options;
  return ReadOptions(given, &options) != 0 ? NewDecoration(functions, options, given) : PyRef();
}

PyObject* Wrap(PyObject* /*module*/, PyObject* arguments) {
  PyObject* callable = nullptr;
  PyObject* functions = nullptr;
  PyObject* options = nullptr;
  if (PyArg_ParseTuple(arguments, "OO!O!", &callable, &PyTuple_Type, &functions, &PyTuple_Type,
                       &options) == 0)
    return nullptr;
  const PyRef decoration = ReadDecoration(functions, options);
  return decoration ? NewWrapper(callable, decoration.get()) : nullptr;
}

PyObject* DecorateFunction(PyObject* /*module*/, PyObject* arguments) {
  PyObject* function = nullptr;
  PyObject* undecorated = nullptr;
  PyObject* functions = nullptr;
  PyObject* options = nullptr;
  if (PyArg_ParseTuple(arguments, "O&O&O!O!", ReadFunction, &function, ReadFunction, &undecorated,
                       &PyTuple_Type, &functions, &PyTuple_Type, &options) == 0)
    return nullptr;
  const PyRef decoration = ReadDecoration(functions, options);
  if (!decoration || !DecorateInPlace(function, undecorated, decoration.get())) return nullptr;
  Py_RETURN_NONE;
}

PyObject* CopyFunction(PyObject* /*module*/, PyObject* function) {
  return ReadFunction(function, &function) != 0 ? cpython::CopyFunction(function) : nullptr;
}

std::vector<std::string> ReadNames(PyObject* tuple) {
  std::vector<std::string> names;
  for (PyObject* name : ItemsOfSequence(tuple)) names.push_back(ToString(name));
  return names;
}

PyObject* NewAcceleration(PyObject* /*module*/, PyObject* arguments) {
  auto acceleration = std::make_shared<Acceleration>();
  int is_eager = 0;
  int has_all = 0;
  PyObject* included = nullptr;
  PyObject* excluded = nullptr;
  if (PyArg_ParseTuple(arguments, "O&ppO!O!", ReadOptions, &acceleration->options, &is_eager,
                       &has_all, &PyTuple_Type, &included, &PyTuple_Type, &excluded) == 0)
    return nullptr;
  acceleration->options.code_options.origin = is_eager != 0 ? Origin::kEager : Origin::kSampled;
  acceleration->scope = {has_all != 0, ReadNames(included), ReadNames(excluded)};
  BeginAcceleration(acceleration);
  return NewCapsule(std::move(acceleration));
}

PyObject* EndAcceleration(PyObject* /*module*/, PyObject* capsule) {
  std::shared_ptr<Acceleration> acceleration;
  if (ReadAcceleration(capsule, &acceleration) == 0) return nullptr;
  acceleration->End();
  Py_RETURN_NONE;
}

PyObject* Describe(PyObject* /*module*/, PyObject* capsule) {
  std::shared_ptr<Acceleration> acceleration;
  return ReadAcceleration(capsule, &acceleration) != 0 ? DescribeAcceleration(*acceleration)
                                                       : nullptr;
}

PyObject* AddFunction(PyObject* /*module*/, PyObject* arguments) {
  PyObject* function = nullptr;
  std::shared_ptr<Acceleration> acceleration;
  if (PyArg_ParseTuple(arguments, "O&O&", ReadFunction, &function, ReadAcceleration,
                       &acceleration) == 0)
    return nullptr;
  Watch::Join(CodeOf(function), PyFunction_GET_GLOBALS(function), acceleration);
  UpdateDiversion(function);
  Py_RETURN_NONE;
}

PyObject* UpdateFunction(PyObject* /*module*/, PyObject* function) {
  if (ReadFunction(function, &function) == 0) return nullptr;
  UpdateDiversion(function);
  Py_RETURN_NONE;
}

// Returns `None` for a function that is not accelerated, and has not been while it ran.
PyObject* CountersOfAccelerated(PyObject* /*module*/, PyObject* function) {
  if (ReadFunction(function, &function) == 0) return nullptr;
  Watch& watch = Watch::Of(CodeOf(function), PyFunction_GET_GLOBALS(function));
  watch.acceleration();
  return watch.has_been_accelerated() ? AsDict(watch.stats).release() : Py_NewRef(Py_None);
}

PyObject* ForceEntries(PyObject* /*module*/, PyObject* arguments) {
  PyObject* function = nullptr;
  long long visit = 0;
  long long stay = 0;
  Options options;
  // The function's own arguments follow these four.
  const PyRef own = PyRef::Steal(PyTuple_GetSlice(arguments, 0, 4));
  const PyRef positional =
      PyRef::Steal(own ? PyTuple_GetSlice(arguments, 4, PY_SSIZE_T_MAX) : nullptr);
  if (!positional || PyArg_ParseTuple(own.get(), "O&LLO&", ReadFunction, &function, &visit, &stay,
                                      ReadOptions, &options) == 0)
    return nullptr;
  options.code_options.origin = Origin::kSampled;
  options.code_options.polls_always = true;
  return CallWithForcedEntries(function, positional.get(), std::max(visit, 1LL), stay, options);
}

PyObject* RunStatement(PyObject* /*module*/, PyObject* arguments) {
  PyCodeObject* code = nullptr;
  PyObject* globals = nullptr;
  std::shared_ptr<Acceleration> acceleration;
  if (PyArg_ParseTuple(arguments, "O!O!O&", &PyCode_Type, &code, &PyDict_Type, &globals,
                       ReadAcceleration, &acceleration) == 0)
    return nullptr;
  return RunTopLevel(code, globals, acceleration);
}

PyObject* OptionsOfWrapper(PyObject* /*module*/, PyObject* object) {
  const Decoration* decoration = DecorationOf(object);
  return Py_NewRef(decoration != nullptr ? decoration->arguments.get() : Py_None);
}

PyObject* Tally(PyObject* /*module*/, PyObject* /*unused*/) {
  const runtime::Tally& tally = runtime::tally;
  return Py_BuildValue(
      "{slslslslslslslslslsk}", "work", tally.work.load(), "tiled_kernels",
      tally.tiled_kernels.load(), "parallel_iterations", tally.parallel_iterations.load(),
      "parallel_jobs", tally.parallel_jobs.load(), "pool_hits", tally.pool_hits.load(),
      "shared_calls", tally.shared_calls.load(), "host_operations", tally.host_operations.load(),
      "generic_forms", tally.generic_forms.load(), "escaped_objects", tally.escaped_objects.load(),
      "pooled_bytes", runtime::PooledBytes());
}

PyObject* Unwrap(PyObject* /*module*/, PyObject* object) {
  return Py_NewRef(IsWrapper(object) ? reinterpret_cast<WrapperHead*>(object)->callable : object);
}

PyObject* Counters(PyObject* /*module*/, PyObject* object) {
  const Decoration* decoration = DecorationOf(object);
  return decoration != nullptr ? AsDict(decoration->stats).release() : Py_NewRef(Py_None);
}

PyObject* PreviewCall(PyObject* /*module*/, PyObject* arguments) {
  PyObject* function = nullptr;
  PyObject* positional = nullptr;
  PyObject* keywords = nullptr;
  Options options;
  if (PyArg_ParseTuple(arguments, "O&O!O!O&", ReadFunction, &function, &PyTuple_Type, &positional,
                       &PyDict_Type, &keywords, ReadOptions, &options) == 0 ||
      !ImportNumpy()) {
    return nullptr;
  }
  return InspectCall(function, positional, keywords,
                     [&](cpython::Frame frame) { return Preview(frame, options.code_options); });
}

PyObject* ExportCall(PyObject* /*module*/, PyObject* arguments) {
  PyObject* function = nullptr;
  PyObject* positional = nullptr;
  PyObject* open_axes = nullptr;
  PyObject* name_parameter = nullptr;
  int speculates = 0;
  int has_numpy = 0;
  if (PyArg_ParseTuple(arguments, "O&O!O!ppO", ReadFunction, &function, &PyTuple_Type, &positional,
                       &PyList_Type, &open_axes, &speculates, &has_numpy, &name_parameter) == 0 ||
      !ImportNumpy())
    return nullptr;
  return InspectCall(function, positional, nullptr, [&](cpython::Frame frame) {
    return ExportGraph(frame, open_axes, speculates != 0, has_numpy != 0, name_parameter);
  });
}

PyObject* TargetInfo(PyObject* /*module*/, PyObject* /*unused*/) {
  PyRef info = PyRef::Steal(PyDict_New());
  for (const auto& [name, value] : DescribeTarget()) {
    if (!info || PyDict_SetItemString(info.get(), name.c_str(), ToPython(value).get()) < 0)
      return nullptr;
  }
  return info.release();
}

PyObject* SetCpu(PyObject* /*module*/, PyObject* name) {
  const absl::Status status = SelectCpu(ToString(name));
  if (status.ok()) Py_RETURN_NONE;
  return PyErr_Format(PyExc_ValueError, "%s", std::string(status.message()).c_str());
}

PyObject* SetCache(PyObject* /*module*/, PyObject* arguments) {
  const char* folder = nullptr;
  long long most_bytes = 0;
  if (PyArg_ParseTuple(arguments, "yL", &folder, &most_bytes) == 0) return nullptr;
  SetDiskCache({folder, most_bytes});
  Py_RETURN_NONE;
}

PyObject* SetNpu(PyObject* /*module*/, PyObject* arguments) {
  const char* emulator = nullptr;
  const char* linker = nullptr;
  double timeout = 0;
  if (PyArg_ParseTuple(arguments, "yyd", &emulator, &linker, &timeout) == 0) return nullptr;
  SetNpuTools({emulator, runtime::Seconds(timeout)}, linker);
  Py_RETURN_NONE;
}

PyObject* ToDevice(PyObject* /*module*/, PyObject* array) {
  if (!ImportNumpy()) return nullptr;
  if (!PyArray_CheckExact(array) || !DTypeOf(PyArray_DESCR(AsArray(array))).has_value())
    Py_RETURN_NONE;
  return MakeResident(array);
}

PyObject* SetThreadCount(PyObject* /*module*/, PyObject* arguments) {
  int count = 0;
  if (PyArg_ParseTuple(arguments, "i", &count) == 0) return nullptr;
  runtime::SetThreadCount(count);
  Py_RETURN_NONE;
}

PyObject* Pause(PyObject* /*module*/, PyObject* begins) {
  AddPauses(begins == Py_True ? 1 : -1);
  Py_RETURN_NONE;
}

// Returns None if the call fails. Unlike `except`, this keeps what a signal handler has raised.
PyObject* Attempt(PyObject* /*module*/, PyObject* call) {
  PyRef result = RetryIfInterrupted([&] { return PyObject_CallNoArgs(call); });
  return result ? result.release() : Py_NewRef(Py_None);
}

PyObject* ThreadCount(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyLong_FromLong(runtime::ThreadCount());
}

PyObject* AllocationCount(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyLong_FromLong(runtime::DataAllocationCount());
}

PyObject* EntryCount(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyLong_FromLong(StaticFunctionManager::Instance().entry_count());
}

PyObject* SwitchRetiring(PyObject* /*module*/, PyObject* on) {
  retires = on == Py_True;
  Py_RETURN_NONE;
}

PyObject* SwitchBudget(PyObject* /*module*/, PyObject* on) {
  spares_no_effort = on != Py_True;
  Py_RETURN_NONE;
}

PyObject* SwitchPuttingOff(PyObject* /*module*/, PyObject* on) {
  puts_off_compiling = on == Py_True;
  Py_RETURN_NONE;
}

PyObject* SwitchPerfMap(PyObject* /*module*/, PyObject* on) {
  SetPerfMap(on == Py_True);
  Py_RETURN_NONE;
}

PyObject* SetDisabledPasses(PyObject* /*module*/, PyObject* tuple) {
  const absl::Status status = DisablePasses(ReadNames(tuple));
  if (status.ok()) Py_RETURN_NONE;
  return PyErr_Format(PyExc_ValueError, "%s", std::string(status.message()).c_str());
}

PyObject* SwitchTextFormChecks(PyObject* /*module*/, PyObject* on) {
  return PyLong_FromLongLong(CheckTextForms(on == Py_True));
}

PyObject* SwitchHeat(PyObject* /*module*/, PyObject* on) {
  StaticFunctionManager::Instance().forces_heat = on == Py_True;
  Py_RETURN_NONE;
}

PyObject* SwitchGenericForms(PyObject* /*module*/, PyObject* on) {
  using enum capture::core::GenericForms;
  StaticFunctionManager::Instance().generic_forms = on == Py_True ? kEverywhere : kWhereHot;
  Py_RETURN_NONE;
}

PyObject* SwitchFaults(PyObject* /*module*/, PyObject* on) {
  ForceFaults(on == Py_True);
  Py_RETURN_NONE;
}

PyObject* ArmDeopt(PyObject* /*module*/, PyObject* arguments) {
  long count = 0;
  int for_good = 0;
  if (PyArg_ParseTuple(arguments, "lp", &count, &for_good) == 0) return nullptr;
  return PyLong_FromLong(ForceDeopt(count, for_good != 0));
}

PyObject* Support(PyObject* /*module*/, PyObject* function) {
  return ImportNumpy() ? ToPython(SupportOf(function)).release() : nullptr;
}

PyObject* CheckLayouts(PyObject* /*module*/, PyObject* /*unused*/) {
  return Py_BuildValue("z", cpython::CheckLayouts());
}

PyObject* Original(PyObject* /*module*/, PyObject* arguments) {
  const char* module = nullptr;
  const char* name = nullptr;
  if (PyArg_ParseTuple(arguments, "ss", &module, &name) == 0) return nullptr;
  PyRef found = FindInModule(module, name);
  return found ? found.release() : PyErr_Format(PyExc_AttributeError, "%s has no %s", module, name);
}

auto methods = std::to_array<PyMethodDef>({
    {"check_layouts", CheckLayouts, METH_NOARGS},
    {"original", Original, METH_VARARGS},
    {"export_graph", ExportCall, METH_VARARGS},
    {"check_manifest", CheckManifest, METH_O},
    {"load_signature", LoadSignature, METH_VARARGS},
    {"compile_ahead", CompileAhead, METH_VARARGS},
    {"set_npu", SetNpu, METH_VARARGS},
    {"to_device", ToDevice, METH_O},
    {"npu_process", [](PyObject*, PyObject*) { return PyLong_FromLong(NpuProcess()); },
     METH_NOARGS},
    {"take_last_failure", [](PyObject*, PyObject*) { return TakeLastFailure(); }, METH_NOARGS},
    {"set_cache", SetCache, METH_VARARGS},
    {"options", OptionsOfWrapper, METH_O},
    {"tally", Tally, METH_NOARGS},
    {"support", Support, METH_O},
    {"wrap", Wrap, METH_VARARGS},
    {"unwrap", Unwrap, METH_O},
    {"decorate_in_place", DecorateFunction, METH_VARARGS},
    {"copy_function", CopyFunction, METH_O},
    {"pause", Pause, METH_O},
    {"attempt", Attempt, METH_O},
    {"counters", Counters, METH_O},
    {"record", [](PyObject*, PyObject* callable) { return Record(callable); }, METH_O},
    {"list_code", [](PyObject*, PyObject* capsule) { return ListRegion(capsule); }, METH_O},
    {"begin_acceleration", NewAcceleration, METH_VARARGS},
    {"end_acceleration", EndAcceleration, METH_O},
    {"describe_acceleration", Describe, METH_O},
    {"add_function", AddFunction, METH_VARARGS},
    {"update_function", UpdateFunction, METH_O},
    {"counters_of_accelerated", CountersOfAccelerated, METH_O},
    {"run_top_level", RunStatement, METH_VARARGS},
    {"set_perf_map", SwitchPerfMap, METH_O},
    {"preview", PreviewCall, METH_VARARGS},
    {"target_info", TargetInfo, METH_NOARGS},
    {"set_cpu", SetCpu, METH_O},
    {"set_disabled_passes", SetDisabledPasses, METH_O},
    {"set_thread_count", SetThreadCount, METH_VARARGS},
    {"thread_count", ThreadCount, METH_NOARGS},
    {"allocation_count", AllocationCount, METH_NOARGS},
    {"entry_count", EntryCount, METH_NOARGS},
    {"set_retiring", SwitchRetiring, METH_O},
    {"set_budgeting", SwitchBudget, METH_O},
    {"set_putting_off", SwitchPuttingOff, METH_O},
    {"force_entries", ForceEntries, METH_VARARGS},
    {"forced_entry_count",
     [](PyObject*, PyObject*) { return PyLong_FromLong(CountOfForcedEntries()); }, METH_NOARGS},
    {"force_deopt", ArmDeopt, METH_VARARGS},
    {"check_text_forms", SwitchTextFormChecks, METH_O},
    {"force_heat", SwitchHeat, METH_O},
    {"force_generic_forms", SwitchGenericForms, METH_O},
    {"force_faults", SwitchFaults, METH_O},
    {},
});

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "stillframe._native", nullptr, -1, methods.data()};

}  // namespace
}  // namespace stillframe

// CPython dictates this name.
// NOLINTNEXTLINE(readability-identifier-naming,clang-diagnostic-reserved-identifier)
PyMODINIT_FUNC PyInit__native() {
  if (!stillframe::CreateWrapperTypes() || !stillframe::WatchProcess()) return nullptr;
  return PyModule_Create(&stillframe::definition);
}
