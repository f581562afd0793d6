#include "frame_eval/cpython/self_check.h"

#include "frame_eval/cpython/frame.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::cpython {
namespace {

// The checks on these samples compare numbers before they follow pointers, so that a wrong layout
// is unlikely to crash.
constexpr const char* kSamples = R"(
def function(first, second):
    yield second
class Point:
    pass
point = Point()
point.x, point.y = items = [2, 3]
generator = function(None, items)
generator.send(None)
)";

// What the hook saw of a frame.
struct SeenFrame {
  PyObject* function = nullptr;
  PyCodeObject* code = nullptr;
  PyObject* second_local = nullptr;
} seen_frame;

bool HasExpectedFrames(PyObject* function, PyObject* argument) {
  PyThreadState* current = PyThreadState_Get();
  const FrameEvaluator before = InstalledEvaluator(current);
  seen_frame.function = function;
  InstallEvaluator(current, [](PyThreadState* thread, RawFrame* raw, int throwing) {
    const Frame frame(thread, raw);
    if (frame.function() == seen_frame.function && frame.code() == CodeOf(frame.function())) {
      seen_frame.code = frame.code();
      seen_frame.second_local = frame.locals()[1];
    }
    return Evaluate(nullptr, thread, raw, throwing);
  });
  RetryIfInterrupted(
      [&] { return PyObject_CallFunctionObjArgs(function, Py_None, argument, nullptr); });
  InstallEvaluator(current, before);
  return seen_frame.code == CodeOf(function) && seen_frame.second_local == argument;
}

bool HasExpectedAttributes(PyObject* point, PyObject* items) {
  PyObject* const* values = InlineValuesOf(point);
  return InlineNameCount(Py_TYPE(point)) == 2 && values != nullptr &&
         std::ranges::equal(std::span(values, 2), ItemsOfSequence(items)) &&
         InlineIndexOf(Py_TYPE(point), Name<"y">()) == 1;
}

bool HasExpectedIterators(PyObject* items) {
  const auto call = [](PyTypeObject& type, const char* format, auto... arguments) {
    return PyRef::Steal(PyObject_CallFunction(AsObject(&type), format, arguments...));
  };
  const PyRef range = call(PyRange_Type, "iii", 3, 13, 5);
  const PyRef of_range = PyRef::Steal(range ? PyObject_GetIter(range.get()) : nullptr);
  const PyRef of_list = PyRef::Steal(PyObject_GetIter(items));
  if (!of_range || !of_list) return false;
  const PyRef numbered = call(PyEnum_Type, "O", of_list.get());
  const PyRef zipped = call(PyZip_Type, "O", of_list.get());
  if (!numbered || !zipped ||
      RangeIteratorState(of_range.get()) != std::array<int64_t, 3>{3, 13, 5})
    return false;
  const PyRef parts = IteratorPart(zipped.get(), 0);
  return IteratorPart(of_list.get(), 1).get() == items &&
         IteratorPart(numbered.get(), 1).get() == of_list.get() && parts &&
         PyTuple_CheckExact(parts.get()) && PyTuple_GET_ITEM(parts.get(), 0) == of_list.get();
}

const char* CheckSamples(PyObject* names) {
  const auto named = [&](const char* name) { return PyDict_GetItemString(names, name); };
  PyObject* items = named("items");
  if (!HasExpectedFrames(named("function"), items)) return "frames";
  if (GeneratorPart(named("generator"), 1).get() != items) return "generators";
  if (!HasExpectedAttributes(named("point"), items)) return "the attributes of instances";
  if (!HasExpectedIterators(items)) return "iterators";
  return nullptr;
}

}  // namespace

const char* CheckLayouts() {
  if (const char* unconfirmed = LocateThreadState()) return unconfirmed;
  const PyRef names = PyRef::Steal(Py_BuildValue("{ss}", "__name__", "stillframe"));
  const auto run = [&] { return PyRun_String(kSamples, Py_file_input, names.get(), names.get()); };
  const char* unconfirmed =
      names && RetryIfInterrupted(run) ? CheckSamples(names.get()) : "objects";
  DropError();
  return unconfirmed;
}

}  // namespace stillframe::cpython
