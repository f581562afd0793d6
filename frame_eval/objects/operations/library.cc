// Implements the part of `ObjectRuntime` that makes library calls and draws random numbers.
//
// A library call lets a region use a NumPy function that has no compiled form, without a graph
// break. A random draw is a library call that can usually bypass the method; see draws.h.
#include <algorithm>
#include <bit>

#include "frame_eval/hook/fresh_frame.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

int64_t WorkOn(PyObject* object) {
  return object != nullptr && PyArray_CheckExact(object)
             ? std::min<int64_t>(PyArray_SIZE(AsArray(object)), tuning::kMostCountedElements) *
                   tuning::kWorkOfLibraryElement
             : 0;
}

}  // namespace

// The operands are the generator, the parameters as bare numbers, and perhaps a tuple of sizes.
bool ObjectRuntime::TryToDraw(const Operation& operation, int64_t* slots, PyRef& array) {
  const Distribution& distribution = *operation.draw;
  const SnapshotPlan& plan = operation.operands;
  PyRef made;
  PyObject* owner = Operand(operation, 0, slots, made);
  if (owner != generator_.owner.get()) generator_ = RandomGenerator::Of(owner);
  Parameters parameters = {};
  const size_t count = distribution.parameters.size();
  for (size_t i = 0; i < count; ++i)
    parameters[i] = slots[plan.deopt_values[plan.values[i + 1]].index];
  if (!generator_.owner || !distribution.Accepts(generator_, parameters)) return false;
  if (plan.values.size() == count + 1) {
    distribution.Fill(generator_, parameters, 1, slots);
    return true;
  }
  absl::InlinedVector<npy_intp, 4> shape;
  int64_t size = 1;
  for (const int extent : plan.deopt_values[plan.values.back()].items) {
    size *= std::min(shape.emplace_back(slots[plan.deopt_values[extent].index]),
                     tuning::kMostDrawsAtOnce + 1);
    if (size > tuning::kMostDrawsAtOnce) return false;
  }
  array = PyRef::Steal(PyArray_SimpleNew(static_cast<int>(shape.size()), shape.data(),
                                         distribution.gives_integers ? NPY_INT64 : NPY_FLOAT64));
  if (array)
    distribution.Fill(generator_, parameters, size,
                      static_cast<int64_t*>(PyArray_DATA(AsArray(array.get()))));
  DropError();
  return static_cast<bool>(array);
}

int64_t ObjectRuntime::CallLibrary(const Operation& operation, int64_t* slots) {
  PyRef result;
  const bool has_drawn = operation.draw != nullptr && TryToDraw(operation, slots, result);
  if (has_drawn && !result) return 0;
  ReleaseUnusedArrays();
  int64_t work = tuning::kWorkOfLibraryCall;
  if (!has_drawn) {
    Materializer made(operation.operands, inputs_, slots, arrays_, heap_.get());
    const auto [form, place] = operation.places[0];
    const PyRef array = operation.takes_array && form == Form::kObject
                            ? ArrayOf({slots[place], heap::Tag::kObject})
                            : PyRef();
    absl::InlinedVector<PyObject*, 8> arguments;
    for (const int value : operation.operands.values)
      work += WorkOn(
          arguments.emplace_back(arguments.empty() && array ? array.get() : made.Get(value)));
    PyObject* keywords = operation.keywords.get();
    const size_t positional = arguments.size() - (keywords != nullptr ? Py_SIZE(keywords) : 0);
    const auto call_here = [&] {
      return PyObject_Vectorcall(operation.object.get(), arguments.data(), positional, keywords);
    };
    const auto call = [&] {
      if (!operation.caller_code) return PyRef::Steal(call_here());
      PyObject* globals = PyFunction_GET_GLOBALS(inputs_.objects[operation.caller_function]);
      return PyRef::Steal(CallFromPlace(operation.caller_code.get(), globals, call_here));
    };
    if (operation.may_recur && repeated_calls_ == nullptr)
      repeated_calls_ = std::make_unique<RepeatedCalls>();
    if (!made.failed())
      result = operation.may_recur ? repeated_calls_->Call(operation, arguments, call) : call();
    ForgetGenerator();
  }
  if (!result && !operation.is_repeated) exception = TakeException();
  if (result && !operation.is_repeated && kept_bytes_ > tuning::kMostKeptBytesWithoutPoll) {
    needs_new_run = true;
    unexpected = std::move(result);
    return kFailed;
  }
  if (Deliver(operation, result.get(), slots) == kFailed) return kFailed;
  if (operation.expected.kind == Guard::Kind::kArray) return work + WorkOn(result.get());
  CountKeptBytes(result.get());
  return work;
}

}  // namespace stillframe::objects
