#include "frame_eval/api/explain.h"

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/manager/recorder.h"
#include "frame_eval/support/capsule.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

// These return new references, or null with an error set.
PyObject* Text(const std::string& text) { return ToPython(text).release(); }

PyObject* ListOf(const auto& items, const auto& convert) {
  PyRef list = PyRef::Steal(PyList_New(0));
  for (const auto& item : items) {
    const PyRef converted = PyRef::Steal(list ? convert(item) : nullptr);
    if (!converted || PyList_Append(list.get(), converted.get()) < 0) return nullptr;
  }
  return list.release();
}

PyObject* Place(const ir::SourceLocation& place) {
  return Py_BuildValue("NNi", Text(place.file), Text(place.function), place.line);
}

double Seconds(Recorder::Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

PyObject* Describe(const RegionReport& region) {
  const auto note = [](const Note& note) {
    return Py_BuildValue("NNNNi", Place(note.place), Text(note.kind), Text(note.text),
                         Text(note.remedy), note.part);
  };
  const auto part = [](const Part& part) {
    return Py_BuildValue("iN", part.loop, ListOf(part.sources, PyLong_FromLong));
  };
  return Py_BuildValue("NNNNN", Text(region.name), ListOf(region.annotation.notes, note),
                       ListOf(region.annotation.parts, part), Text(region.graph),
                       region.lowered != nullptr ? NewCapsule(region.lowered) : Py_NewRef(Py_None));
}

PyObject* DescribeRecording(const Recorder& recorder) {
  const auto time = [](const auto& entry) {
    return Py_BuildValue("Nd", Place(entry.first), Seconds(entry.second));
  };
  return Py_BuildValue("NNNdd", ListOf(recorder.regions, Describe), ListOf(recorder.times, time),
                       ListOf(recorder.interpreted, Place), Seconds(recorder.compiling),
                       Seconds(recorder.elsewhere));
}

}  // namespace

std::string SupportOf(PyObject* function) {
  const capture::core::FunctionTable& table = capture::KnownFunctions();
  const capture::core::FunctionTable::Entry* known =
      PyUnicode_Check(function) ? table.FindArrayMethod(ToString(function)) : table.Find(function);
  if (known != nullptr) return known->handler ? "native" : "library call";
  if (!capture::numpy::IsCompiledUfunc(function)) return "break";
  const PyUFuncObject& ufunc = AsUfunc(function);
  const bool takes_numbers = ufunc.ntypes == 0 || PyTypeNum_ISNUMBER(ufunc.types[0]);
  return ufunc.core_enabled == 0 && takes_numbers ? "native" : "library call";
}

PyObject* Preview(cpython::Frame frame, CodeOptions code_options) {
  try {
    const Compilation compilation(
        StaticFunctionManager::Instance().Capture(
            frame.code(), 0, {frame.function(), frame.locals()},
            {.is_for_npu = code_options.is_for_npu(), .fastmath = code_options.fastmath}),
        ToString(frame.code()->co_qualname), code_options);
    if (!compilation.status().ok())
      throw std::runtime_error(std::string(compilation.status().message()));
    Recorder recorder;
    recorder.regions.push_back(compilation.Report());
    return DescribeRecording(recorder);
  } catch (const std::exception& fault) {
    return PyErr_Format(PyExc_RuntimeError, "a fault in the compiler: %s", fault.what());
  }
}

PyObject* Record(PyObject* callable) {
  Recorder recorder;
  const PyRef result = PyRef::Steal(PyObject_CallNoArgs(callable));
  recorder.Charge(recorder.elsewhere);
  const PyRef raised = result ? PyRef::Borrow(Py_None) : TakeException();
  return Py_BuildValue("NO", DescribeRecording(recorder), raised.get());
}

PyObject* ListRegion(PyObject* capsule) {
  const std::shared_ptr<ir::Graph> lowered = FromCapsule<ir::Graph>(capsule);
  if (lowered == nullptr) return nullptr;
  const auto listing = ListCode(*lowered);
  if (listing.ok()) return Py_BuildValue("NN", Text(listing->first), Text(listing->second));
  return PyErr_Format(PyExc_RuntimeError, "a fault in the compiler: %s",
                      std::string(listing.status().message()).c_str());
}

}  // namespace stillframe
