// Captures library calls, in which compiled code calls NumPy itself without leaving the region.
//
// They serve the functions that have no native form, and the arguments that a native form does not
// cover. So a handler need only deal with the usual cases. A library call is allowed only if its
// arguments are plain data, through which NumPy cannot reach the user's code.
#include <algorithm>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/library_calls/replacements.h"
#include "frame_eval/capture/library_calls/samples.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/cpython/operators.h"
#include "frame_eval/objects/operations/plain.h"
#include "frame_eval/support/numpy.h"
#include "frame_eval/support/trials.h"

namespace stillframe::capture {
namespace {

using Effect = FunctionTable::Effect;

// Whether the value is likely to satisfy `objects::IsData`. The parts that need a check at run time
// are added to `doubtful`.
bool LooksLikeData(Context& context, const AbstractValue* value, AbstractValues* doubtful,
                   int depth = 0) {
  if (value == nullptr || value->is_numeric() || value->form == Form::kUnion || depth == 4)
    return true;
  if (value->form == Form::kFlat) return true;
  if (!value->is_real()) {
    const bool holds_data = value->form == Form::kComplex || value->form == Form::kTuple ||
                            value->form == Form::kList || value->form == Form::kSlice ||
                            value->form == Form::kRange;
    return holds_data && std::ranges::all_of(value->items, [&](const AbstractValue* item) {
             return LooksLikeData(context, context.path.Latest(item), doubtful,
                                  doubtful != nullptr ? depth : depth + 1);
           });
  }
  if (value->form == Form::kConstant) {
    const FunctionTable::Entry* known = KnownFunctions().Find(value->object);
    return objects::IsData(value->object) || numpy::IsCompiledUfunc(value->object) ||
           (known != nullptr && known->effect == Effect::kReads);
  }
  PyTypeObject* type = TypeOf(value);
  if (type != nullptr && !HasUserClass(value) && objects::IsDataType(type)) return true;
  if (doubtful != nullptr) doubtful->push_back(value);
  PyObject* example = core::TypePredictor::ExampleOf(value);
  if (example != nullptr && !objects::IsData(example)) return false;
  const bool is_sequence = type == &PyList_Type || type == &PyTuple_Type;
  if (is_sequence)
    return LooksLikeData(context, context.objects.predictor.Item(value), nullptr, depth + 1);
  return example != nullptr || type == nullptr || type == &PyArray_Type ||
         type == &PyArrayIter_Type || type == &PyVoidArrType_Type || objects::IsDataType(type) ||
         PyType_IsSubtype(type, &PyArrayDescr_Type) != 0;
}

// Whether the call may write to an argument, and so must not be made twice. A positional output can
// only follow a ufunc's operands, or the first two arguments of any other function that is marked
// `kReads`. A positional `overwrite_input` is at least the fourth argument.
bool MayWrite(PyObject* function, Effect effect, const Call& call) {
  const auto is_option = [](const auto& keyword) {
    return keyword.first == "out" || keyword.first.starts_with("overwrite") ||
           keyword.first == "copy";
  };
  const auto is_output = [](const AbstractValue* value) { return TypeOf(value) == &PyArray_Type; };
  if (call.name == "np.einsum") return std::ranges::any_of(call.keywords, is_option);
  const int inputs = IsUfunc(function) ? AsUfunc(function).nin : 2;
  return effect != Effect::kReads || call.positional.size() > 3 ||
         std::ranges::any_of(call.keywords, is_option) ||
         std::ranges::any_of(call.positional | std::views::drop(inputs), is_output);
}

// Whether the call treats a list of numbers exactly as it would an array of them.
bool TakesArray(const Call& call) {
  constexpr std::array kStatistics = {
      "np.sum",    "np.mean",   "np.std",     "np.var",  "np.median", "np.min",        "np.max",
      "np.argmin", "np.argmax", "np.argsort", "np.sort", "np.diff",   "np.percentile", "np.cumsum"};
  const auto is_double = [](const AbstractValue* type) {
    return type->Is(AsObject(&PyFloat_Type)) ||
           type->Is(AsObject(DescrOf(DType::kFloat64)->typeobj));
  };
  if (call.name == "np.array" || call.name == "np.asarray") {
    return call.positional.size() == 1 &&
           std::ranges::all_of(call.keywords, [&](const auto& option) {
             return option.first == "dtype" && is_double(option.second);
           });
  }
  return std::ranges::count(kStatistics, call.name) != 0 && !call.positional.empty() &&
         call.positional.size() <= 2 && std::ranges::all_of(call.keywords, [](const auto& option) {
           return option.first == "axis" || option.first == "ddof";
         });
}

bool IsExpensive(const std::string& name) {
  constexpr std::array kFunctions = {
      "sort",     "argsort",   "lexsort",       "unique",      "median",       "percentile",
      "quantile", "nanmedian", "nanpercentile", "nanquantile", "corrcoef",     "histogram2d",
      "polyfit",  "polyval",   "poly",          "roots",       "vander",       "kron",
      "sinc",     "i0",        "isin",          "block",       "bartlett",     "blackman",
      "hamming",  "hanning",   "kaiser",        "geomspace",   "triu_indices", "tril_indices"};
  constexpr std::array kModules = {"np.linalg.", "np.fft.", "np.polynomial.", "scipy."};
  return std::ranges::any_of(kModules,
                             [&](const char* module) { return name.starts_with(module); }) ||
         (name.starts_with("np.") && std::ranges::count(kFunctions, name.substr(3)) != 0);
}

// Whether the call can neither raise nor warn, and so may be dropped if its result is unused.
bool IsInfallible(const Call& call) {
  return (call.name == "np.sort" || call.name == "np.argsort" || call.name == "np.unique") &&
         call.keywords.empty() && call.positional.size() == 1 && call.positional[0]->is_array() &&
         call.positional[0]->rank() > 0;
}

// A package cannot hold objects, so the items of a tuple that a call returns are loaded at once.
const AbstractValue* UnpackTuple(Context& context, const AbstractValue* result) {
  PyObject* example =
      result->form == Form::kObject ? core::TypePredictor::ExampleOf(result) : nullptr;
  if (example == nullptr || !PyTuple_Check(example)) return result;
  AbstractValue tuple = {.form = Form::kTuple,
                         .type = result->class_input != nullptr ? result->type : nullptr,
                         .class_input = result->class_input};
  for (int i = 0; i < Py_SIZE(example); ++i)
    tuple.items.push_back(context.objects.Element(result, context.builder.Int(i),
                                                  context.objects.predictor.Item(result, i)));
  return context.values.Make(std::move(tuple));
}

AbstractValues OperandsOf(const Call& call) {
  AbstractValues operands = call.positional;
  for (const auto& keyword : call.keywords) operands.push_back(keyword.second);
  return operands;
}

// Returns the argument from which the call only picks items, if there is one that has no other use.
const AbstractValue* PopulationOf(const Call& call) {
  const bool picks = call.name.ends_with("Random.sample") || call.name.ends_with("Random.choices");
  return picks && call.positional.size() > 1 &&
                 std::ranges::count(OperandsOf(call), call.positional[1]) == 1
             ? call.positional[1]
             : nullptr;
}

const AbstractValue* CallLibrary(Context& context, PyObject* function, Effect effect,
                                 const Call& call, const AbstractValues& operands) {
  NoteCall(context);
  Operation operation = {.kind = Operation::Kind::kLibraryCall, .object = PyRef::Borrow(function)};
  std::vector<PyRef> names;
  for (const auto& keyword : call.keywords) names.push_back(ToPython(keyword.first));
  if (!names.empty()) operation.keywords = NewTuple(Borrowed(names));
  operation.name = call.name;
  operation.delivers_summaries = call.name.ends_with("summaries.deliver");
  operation.exposes_bits =
      call.name.ends_with("ndarray.view") || call.name.ends_with("ndarray.tobytes");
  operation.takes_array = TakesArray(call);
  const AbstractValue* likely =
      effect == Effect::kOnlyWrites
          ? context.values.None()
          : SampleResult(context, function, operands, operation.keywords.get());
  const bool is_portable = (call.name.starts_with("np.") || call.name.starts_with("ndarray.")) &&
                           !MayWrite(function, effect, call);
  if (context.policy.is_serialized && is_portable) {
    const AbstractValues leaves = DescribeForExport(context, call, operation);
    return UnpackTuple(context, context.objects.CallLibrary(std::move(operation), leaves, likely,
                                                            /*writes=*/false));
  }
  operation.is_expensive = IsExpensive(call.name) && !MayWrite(function, effect, call);
  operation.is_repeated = IsInfallible(call) && !context.policy.needs_virtual_objects;
  // A gradient that deoptimises runs again from its start, and may then deliver its summaries
  // twice.
  const bool may_be_repeated = operation.delivers_summaries && context.policy.is_differentiated;
  return context.objects.CallLibrary(std::move(operation), operands, likely,
                                     !may_be_repeated && MayWrite(function, effect, call));
}

}  // namespace

const AbstractValue* NativeOrLibraryCall(Context& context,
                                         absl::FunctionRef<const AbstractValue*()> native,
                                         PyObject* function, Effect effect, const Call& call) {
  AbstractValues operands = OperandsOf(call);
  AbstractValues doubtful;
  const ir::Region& region = *context.builder.region();
  const size_t nodes_before = region.nodes.size();
  try {
    if (effect != Effect::kNoCall && !BehavesAsTested(call.name))
      core::BailOut({Reason::kChangedInNewNumpy, call.name});
    return native();
  } catch (const core::Bailout& bailout) {
    const bool can_call = bailout.kind == ir::ExitKind::kUnsupported && function != nullptr &&
                          effect != Effect::kNoCall && call.use == ResultUse::kPush &&
                          !context.heap.HasChangedObjects();
    if (!can_call || !std::ranges::all_of(operands, [&](const AbstractValue* operand) {
          return LooksLikeData(context, context.path.Latest(operand), &doubtful);
        }))
      throw;
  }
  core::AbandonWork(region, nodes_before);
  const bool changes_lists = effect == Effect::kOnlyWrites && call.name.ends_with("shuffle");
  for (const AbstractValue*& operand : operands) {
    if (operand->form == Form::kFlat)
      operand = context.objects.Materialize(operand);  // The call may advance it.
  }
  if (context.policy.is_serialized) doubtful.clear();
  for (const AbstractValue* part : doubtful) {
    if (changes_lists) context.inputs.AccessInPlace(part);
    const objects::Need need = changes_lists                ? objects::Need::kChanged
                               : part == PopulationOf(call) ? objects::Need::kSequence
                                                            : objects::Need::kAnything;
    context.objects.Ask({.kind = Operation::Kind::kRequireData, .needs = need}, {part},
                        std::nullopt);
  }
  return CallLibrary(context, function, effect, call, operands);
}

const AbstractValue* CallKnown(Context& context, const FunctionTable::Entry& known,
                               PyObject* function, Call call) {
  call.name = known.name;
  if (function != nullptr && known.name.starts_with("np."))
    RefuseIfItUsesReplacement(function, known.name);
  for (const AbstractValue*& argument : call.positional)
    argument = core::Resolve(context, argument);
  for (auto& keyword : call.keywords) keyword.second = core::Resolve(context, keyword.second);
  const auto native = [&] {
    if (!known.handler) core::BailOut({Reason::kUnusualArguments, call.name});
    const int location = context.builder.location();
    const absl::Cleanup restore = [&] { context.builder.SetLocation(location); };
    if (function != nullptr && known.effect != Effect::kNoCall && !IsUfunc(function) &&
        !context.policy.needs_virtual_objects)
      context.graph.LocateInLibrary(OutlineCall(context, function, call));
    const AbstractValue* result = known.handler(context, call);
    if (known.effect != Effect::kNoCall) context.graph.NoteArithmetic();
    return result;
  };
  return NativeOrLibraryCall(context, native, function, known.effect, call);
}

// Delivering summaries and saving checkpoints are library calls too. They run the user's callbacks,
// and a region treats the changes that those make like changes by another thread.
void AddTrainingCalls(FunctionTable& table) {
  const auto add = [&table](const char* module, const char* name, const char* callee) {
    table.Add(module, name, [module, callee](Context& context, const Call& call) {
      return CallLibrary(context, FindInModule(module, callee).get(), Effect::kOnlyWrites, call,
                         OperandsOf(call));
    });
  };
  add("stillframe._training.summaries", "deliver", "collect");
  add("stillframe.checkpoint", "save", "save");
}

bool IsNumpyObject(const AbstractValue* value) {
  PyTypeObject* type = TypeOf(value);
  return type == &PyArray_Type || type == &PyArrayIter_Type ||
         (type != nullptr && !HasUserClass(value) &&
          PyType_IsSubtype(type, &PyGenericArrType_Type) != 0);
}

bool IsLibraryMethod(PyObject* found) {
  const FunctionTable::Entry* known = KnownFunctions().Find(found);
  return known != nullptr && known->effect != Effect::kNoCall && !known->name.starts_with("np.");
}

const AbstractValue* OperateOrLibraryCall(Context& context,
                                          absl::FunctionRef<const AbstractValue*()> native,
                                          const char* module, const std::string& name,
                                          Effect effect, const AbstractValues& operands) {
  if (std::ranges::none_of(operands, IsNumpyObject)) return native();
  return NativeOrLibraryCall(context, native, FindInModule(module, name.c_str()).get(), effect,
                             {name, operands});
}

}  // namespace stillframe::capture
