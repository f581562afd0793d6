// Defines the calls of built-ins, of libraries and of the region's own functions.
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/plain_lookups.h"
#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::objects {
namespace {

using heap::TaggedValue;
using heap::UnboxedObject;

// Returns null if the call is declined or raises.
PyRef CallPlainly(ObjectRuntime& run, const Operation& operation,
                  std::span<PyObject* const> arguments) {
  std::optional<RefusedCalls> refused;
  PyObject* table = arguments.empty() ? Py_None : arguments[0];
  if (Py_IS_TYPE(table, &PyDictKeys_Type)) table = cpython::FirstFieldOf(table);
  if (PyDict_Check(table) ? !cpython::HasOnlyStringKeys(table) : PyAnySet_Check(table))
    refused.emplace();
  absl::InlinedVector<PyRef, 2> removed;
  if (operation.removal != Removal::kNothing) {
    const absl::InlinedVector<PyObject*, 2> objects = FindRemoved(operation.removal, arguments);
    if (!objects.empty() && !run.MayReleaseAll(objects)) return {};
    for (PyObject* object : objects) removed.push_back(PyRef::Borrow(object));
  }
  PyObject* keywords = operation.keywords.get();
  PyRef result = PyRef::Steal(PyObject_Vectorcall(
      operation.object.get(), arguments.data(),
      arguments.size() - (keywords != nullptr ? Py_SIZE(keywords) : 0), keywords));
  for (PyRef& object : removed) run.Discard(std::move(object));
  if (operation.removal != Removal::kResult || !result || run.MayRelease(result.get()))
    return result;
  PySet_Add(arguments[0], result.get());
  return {};
}

int64_t CallOnReal(ObjectRuntime& run, const Operation& operation, PyObject* first,
                   int64_t* slots) {
  const size_t count = operation.operands.values.size();
  absl::InlinedVector<PyRef, 4> made(count);
  absl::InlinedVector<PyObject*, 4> arguments(count, first);
  for (size_t i = 1; i < count; ++i) {
    arguments[i] = run.Operand(operation, static_cast<int>(i), slots, made[i]);
    if (arguments[i] == nullptr) return run.Fail();
  }
  if (operation.searches_items) {
    const std::optional<bool> is_found = ContainsPlainly(
        first, arguments[1],
        [&](PyObject* container, bool changes) { return run.Permits(container, changes); });
    return is_found.has_value() ? run.Deliver(operation, *is_found ? Py_True : Py_False, slots)
                                : run.Fail();
  }
  for (size_t i = 0; i < count; ++i) {
    if (!run.Meets(operation.needs[i], arguments[i], std::span(arguments).subspan(i + 1)))
      return run.Fail();
  }
  const PyRef result = CallPlainly(run, operation, arguments);
  if (run.Deliver(operation, result.get(), slots) == kFailed) return kFailed;
  if (Py_REFCNT(result.get()) <= 2) run.CountKeptBytes(result.get());
  return 0;
}

// Building an argument may make another escape, and the call is then declined.
UnboxedResult ResultOfUnboxedCall(ObjectRuntime& run, const Operation& operation,
                                  const int64_t* slots) {
  const std::vector<int>& values = operation.operands.values;
  std::array<TaggedValue, 3> arguments;  // NOLINT(*-member-init)
  const int64_t escapes = run.heap().escapes();
  UnboxedSlice slice;  // NOLINT(*-member-init)
  for (size_t i = 0; i < values.size(); ++i) {
    const DeoptValue& deopt_value = operation.operands.deopt_values[values[i]];
    if (i != 1 || deopt_value.form != Form::kSlice || arguments[0].kind() != heap::Kind::kList ||
        !operation.unboxed_call->name.ends_with("item")) {
      arguments[i] = run.TaggedValueOf(operation, values[i], slots);
      continue;
    }
    slice.head = {.kind = heap::Kind::kTuple, .type = &PySlice_Type};
    for (size_t part = 0; part < slice.parts.size(); ++part)
      slice.parts[part] = run.TaggedValueOf(operation, deopt_value.items[part], slots);
    arguments[i] = TaggedValue::Of(&slice);
  }
  if (run.heap().escapes() != escapes) return std::nullopt;
  return operation.unboxed_call->function(run.heap(), std::span(arguments).first(values.size()));
}

void NoteAllocationSite(const Operation& operation, TaggedValue made) {
  if (made.kind() == heap::Kind::kDict || made.kind() == heap::Kind::kSet) {
    heap::As<heap::Table>(made.unboxed()).origin = &operation.origin;
  } else if (made.kind() == heap::Kind::kList && operation.subject.type == &PyList_Type &&
             operation.unboxed_call->name != "mul") {
    heap::As<heap::Sequence>(made.unboxed()).origin = &operation.origin;
  }
}

std::optional<int64_t> CallOnUnboxed(ObjectRuntime& run, const Operation& operation,
                                     UnboxedObject* self, int64_t* slots) {
  const UnboxedCall* call = operation.unboxed_call;
  if (call == nullptr || (self == nullptr && call->makes != UnboxedCall::Makes::kNew))
    return std::nullopt;
  const bool makes = call->makes != UnboxedCall::Makes::kNothing;
  if (makes && !operation.origin.pays()) return std::nullopt;
  const UnboxedResult result = ResultOfUnboxedCall(run, operation, slots);
  if (makes && result.has_value()) NoteAllocationSite(operation, *result);
  ++operation.origin.made;
  return run.Deliver(operation, result, slots);
}

int64_t RequireRealData(ObjectRuntime& run, const Operation& operation, PyObject* object,
                        int64_t* /*slots*/) {
  const Need need = operation.needs[0];
  if (need == Need::kSequence && (PyList_CheckExact(object) || PyTuple_CheckExact(object)))
    return 0;
  return IsData(object) && (!Changes(need) || !PyList_Check(object) || run.Permits(object, true))
             ? 0
             : run.Fail();
}

std::optional<int64_t> RequireUnboxedData(ObjectRuntime& /*run*/, const Operation& operation,
                                          UnboxedObject* self, int64_t* /*slots*/) {
  if (self == nullptr || Changes(operation.needs[0]) || !IsArrayLike(TaggedValue::Of(self)))
    return std::nullopt;
  return 0;
}

}  // namespace

std::span<const Definition> CallOperations() {
  using enum Operation::Kind;
  constexpr Effects kRunsAnyCode = {.may_change_arrays = true};
  static constexpr auto kTable = std::to_array<Definition>({
      {kCall,
       "call",
       {.fails_where_python_raises = true},
       CallOnReal,
       CallOnUnboxed,
       {WriteCallOnString}},
      {kRequireData, "require_data", {}, RequireRealData, RequireUnboxedData},
      {kLibraryCall, "library_call", kRunsAnyCode},
      {kCheckCall, "check_call", kRunsAnyCode},
      {kCallFunction, "call_function", kRunsAnyCode},
      {kGeneric, "generic", kRunsAnyCode},
  });
  return kTable;
}

}  // namespace stillframe::objects
