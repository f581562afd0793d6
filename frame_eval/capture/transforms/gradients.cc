// Captures calls of `grad`, `value_and_grad` and `jacobian`.
//
// The function is inlined as a transaction (see core/deopt_points.h), so a gradient is never left
// half done. When all its paths have returned, codegen/transforms/autodiff appends the derivatives
// of its nodes. This file maps Python's arguments and results to and from that transform.
#include <algorithm>

#include "codegen/ir/arrays.h"
#include "codegen/passes/choose_math.h"
#include "codegen/transforms/autodiff/gradient.h"
#include "codegen/transforms/autodiff/lasting_writes.h"
#include "codegen/transforms/autodiff/left_out_rows.h"
#include "codegen/transforms/autodiff/squares.h"
#include "codegen/transforms/autodiff/writer.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/inner_loops.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::capture {
namespace {

using core::RefuseGradient;
using ir::Value;

constexpr const char* kModule = "stillframe._gradients";

// The numbers match the constants in that module. A Jacobian runs its function many times. Each of
// those runs is a `kTangent`, whose effects are dropped. If there are any effects, one more run, a
// `kEffects`, carries them out.
enum class Wanted : uint8_t { kGradient, kValueAndGradient, kTangent, kEffects };

bool IsRealFloat(const AbstractValue* value) {
  return value->is_numeric() && IsFloat(value->dtype());
}

// Whether the type is a container that `MapLeaves` cannot look into, such as a deque or a
// `SimpleNamespace`.
bool IsOpaqueContainer(PyTypeObject* type) {
  return type != nullptr && type->tp_call == nullptr && type != &PyModule_Type &&
         type != &PySlice_Type && PyType_IS_GC(type);
}

const AbstractValue* WithValue(Context& context, const AbstractValue* like, Value* value) {
  return like->is_python_scalar() ? context.values.Python(value) : context.values.Numpy(value);
}

Value* PackedCopy(Context& context, Value* array) {
  return ir::Map(context.builder, ir::Op::kCast, {array}, array->dtype(), array->type.shape,
                 ir::OrderLike(array->type), context.deopt.FailureExit());
}

// Applies `map` to each array in the value, including those inside virtual objects.
const AbstractValue* MapArrays(Context& context, const AbstractValue* value,
                               absl::FunctionRef<Value*(Value*)> map) {
  AbstractValue mapped = *value;
  if (value->is_array()) {
    mapped.ir_value = map(value->ir_value);
    mapped.items.clear();
    mapped.input = -1;
    return mapped.ir_value == value->ir_value ? value : context.values.Make(std::move(mapped));
  }
  for (const AbstractValue*& item : mapped.items) item = MapArrays(context, item, map);
  return mapped.items == value->items ? value : context.values.Make(std::move(mapped));
}

// Collects the arrays that an argument is, or has in its tuples, lists and dicts. An object's
// attributes count only if the argument `is_differentiated`. Otherwise they are state that the
// function may change.
void CollectArguments(Context& context, const AbstractValue* value, bool is_differentiated,
                      ir::Values& arrays) {
  if (value->is_array()) arrays.push_back(value->ir_value);
  const bool is_container = value->form == Form::kTuple || value->form == Form::kList ||
                            value->form == Form::kDict ||
                            (value->form == Form::kInstance && is_differentiated);
  AbstractValues items = is_container ? value->items : AbstractValues();
  if (value->input >= 0)
    std::ranges::copy(context.inputs.ItemsReadSoFar(value), std::back_inserter(items));
  for (const AbstractValue* item : items)
    CollectArguments(context, item, is_differentiated, arrays);
}

// Whether a variable, or a virtual object in one, has changed. Dead variables do not count.
bool HasChanged(const core::FrameState& before, const core::FrameState& now) {
  const auto is_kept = [](const AbstractValue* old, const AbstractValue* value) {
    return value == old || value->form == Form::kEmpty || value->form == Form::kUntouched;
  };
  for (size_t i = 0; i < now.writes.size(); ++i) {
    if (!is_kept(i < before.writes.size() ? before.writes[i] : nullptr, now.writes[i])) return true;
  }
  for (size_t i = 0; i < before.frames.size(); ++i) {
    if (!std::ranges::equal(before.frames[i].slots, now.frames[i].slots, is_kept)) return true;
  }
  return std::ranges::any_of(before.cells, [&](const auto& cell) {
    const auto found = now.cells.find(cell.first);
    return found != now.cells.end() && !is_kept(cell.second, found->second);
  });
}

// An inlined generator may not write, since its exits go back to before it. So if the gradient is
// inside one, capture starts again and leaves that generator to Python.
void RequireNoGenerator(Context& context) {
  const std::vector<core::Frame>& frames = context.path.state().frame_state.frames;
  const auto generator = std::ranges::find_if(
      frames, [](const core::Frame& frame) { return frame.consumer != nullptr; });
  if (generator == frames.end()) return;
  context.hints.bailouts.insert({{generator[-1].profile, generator[-1].position},
                                 {core::InsideGenerator(Reason::kWritingGradientInGenerator)}});
  throw core::Restart{};
}

// The state of one differentiated call, from its arguments to its result.
class Gradient {
 public:
  Gradient(Context& context, const AbstractValue* request)
      : before_(context.path.state().frame_state) {
    const AbstractValues parts = ItemsOf(context, request, "a gradient with");
    wanted_ = static_cast<Wanted>(core::StaticInt(context, parts[0], "a gradient"));
    is_single_ = !IsSequence(context, parts[1]);
    for (const AbstractValue* number :
         is_single_ ? AbstractValues{parts[1]} : ItemsOf(context, parts[1], "`argnums` as"))
      numbers_.push_back(core::StaticInt(context, number, "`argnums`"));
    has_aux_ = core::StaticInt(context, parts[2], "`has_aux`") != 0;
    if (!parts[3]->is_scalar() || parts[3]->dtype() != DType::kInt64)
      core::BailOutOn(Reason::kMemoryBudgetAs, parts[3]);
    budget_ = parts[3]->ir_value;
    speculates_ = context.deopt.MaySpeculateHere();
  }

  // Returns the arguments to call the function with. The floats and float arrays to differentiate
  // by are replaced with marked leaves.
  AbstractValues Begin(Context& context, const Call& call) {
    AbstractValues arguments(call.positional.begin() + 2, call.positional.end());
    if (is_forward_mode()) {
      direction_ = arguments[0]->ir_value;
      arguments.erase(arguments.begin());
    }
    std::set<int64_t> seen;
    for (int64_t number : numbers_) {
      if (number < 0) number += std::ssize(arguments);
      if (number < 0 || number >= std::ssize(arguments) || !seen.insert(number).second)
        RefuseGradient({Reason::kInvalidArgnums, arguments.size()});
      const size_t before = leaves_.size();
      const AbstractValue* given = arguments[number];
      arguments[number] =
          MapLeaves(context, given, [&](const AbstractValue* leaf) { return Mark(context, leaf); });
      if (leaves_.size() == before)
        RefuseGradient({Reason::kArgumentHasNoFloats, number, Describe(given)});
      trees_.push_back(arguments[number]);
    }
    arguments_ = arguments;
    for (const auto& [name, value] : call.keywords) arguments_.push_back(value);
    span_ = {context.builder.region(), context.builder.region()->nodes.size()};
    return arguments;
  }

  AbstractValues Split(Context& context, const AbstractValue* returned) {
    AbstractValues parts = {returned = core::Resolve(context, returned), context.values.None()};
    if (has_aux_) {
      parts = IsSequence(context, returned)
                  ? context.objects.Items(returned).value_or(AbstractValues())
                  : AbstractValues();
      if (parts.size() != 2) RefuseGradient({Reason::kAuxNeedsPair, Describe(returned)});
    }
    const AbstractValue* result = core::Resolve(context, parts[0]);
    ir::Builder& builder = context.builder;
    const bool takes_arrays = is_forward_mode();
    // An int is accepted on some paths, since one branch may have `return 0`.
    const bool is_whole = result->is_python_scalar() && result->dtype() == DType::kInt64;
    if (!is_whole && (!IsRealFloat(result) || (result->rank() != 0 && !takes_arrays))) {
      RefuseGradient({takes_arrays          ? Reason::kResultNotReal
                      : IsRealFloat(result) ? Reason::kResultIsArray
                                            : Reason::kResultNotScalar,
                      Describe(result)});
    }
    has_real_result_ |= !is_whole;
    if (is_whole && !int_result_at_.has_value()) int_result_at_ = builder.location();
    Value* value = result->ir_value;
    if (result->rank() == 0)
      value = result->is_array() ? ir::GetElement(builder, value, {})
              : is_whole         ? builder.Cast(value, DType::kFloat64)
                                 : value;
    return {context.values.Numpy(value), parts[1]};
  }

  const AbstractValue* Finish(Context& context, const AbstractValues& parts) const {
    try {
      if (!has_real_result_ && !parts.empty())
        throw ir::NoDerivative{int_result_at_.value_or(0), {Reason::kResultNotScalar, "an int"}};
      const AbstractValue* derived = Derive(context, parts);
      ir::ApproximateMath(span_.nodes());
      return derived;
    } catch (const ir::NoDerivative& lack) {
      throw core::Bailout{lack.cause, ir::ExitKind::kError, true,
                          context.builder.graph().locations[lack.location]};
    }
  }

 private:
  bool is_forward_mode() const {
    return wanted_ == Wanted::kTangent || wanted_ == Wanted::kEffects;
  }

  const AbstractValue* Mark(Context& context, const AbstractValue* leaf) {
    const bool holds_other_numbers =
        leaf->is_numeric() ? IsComplex(leaf->dtype())
                           : leaf->form == Form::kComplex || TypeOf(leaf) == &PyArray_Type ||
                                 (HasUserClass(leaf) && !IsClass(leaf)) || IsDict(leaf) ||
                                 IsOpaqueContainer(TypeOf(leaf));
    if (holds_other_numbers) RefuseGradient({Reason::kGradientByValue, Describe(leaf)});
    if (!IsRealFloat(leaf)) return leaf;
    const bool needs_copy =
        leaf->is_array() && (direction_ != nullptr || ir::BroadcastAxes(leaf->ir_value->type) != 0);
    AbstractValue marked = {.form = leaf->form, .writeable = leaf->writeable};
    marked.ir_value = leaves_.emplace_back(ir::MarkLeaf(
        context.builder, needs_copy ? PackedCopy(context, leaf->ir_value) : leaf->ir_value));
    return context.values.Make(std::move(marked));
  }

  // Returns the value to differentiate. A tagged union of several types is converted to float64.
  static Value* ResultOf(Context& context, const AbstractValue* result) {
    ir::Builder& builder = context.builder;
    if (result->is_array()) return PackedCopy(context, result->ir_value);
    if (result->form != Form::kUnion) return ir::MarkLeaf(builder, result->ir_value);
    Value* chosen = builder.Float(DType::kFloat64, 0);
    for (int i = 0; i < std::ssize(result->items); ++i)
      chosen = builder.Select(builder.Equal(result->ir_value, builder.Int(i)),
                              builder.Cast(result->items[i]->ir_value, DType::kFloat64), chosen);
    return ir::MarkLeaf(builder, chosen);
  }

  ir::Values ArgumentArrays(Context& context) const {
    ir::Values arrays;
    for (const AbstractValue* argument : arguments_)
      CollectArguments(context, argument, std::ranges::count(trees_, argument) != 0, arrays);
    return arrays;
  }

  // The values that the function has assigned to attributes, globals and closures.
  std::vector<const AbstractValue**> Assigned(Context& context) const {
    AbstractValues& writes = context.path.state().frame_state.writes;
    std::vector<const AbstractValue**> assigned;
    for (size_t i = 0; i < writes.size(); ++i) {
      if (i >= before_.writes.size() || writes[i] != before_.writes[i])
        assigned.push_back(&writes[i]);
    }
    return assigned;
  }

  void UndoAssignments(Context& context) const {
    core::FrameState& frame_state = context.path.state().frame_state;
    std::ranges::copy(before_.frames, frame_state.frames.begin());
    frame_state.cells = before_.cells;
    frame_state.writes = before_.writes;
    context.heap.AddMissingRoots(frame_state);
  }

  const AbstractValue* Derive(Context& context, const AbstractValues& parts) const {
    const auto new_exit = [&](const Cause& cause) {
      return context.deopt.NewExitOfTransaction(cause);
    };
    const auto inverse = [&] {
      return numpy::AddressOfLoop(context, FindInModule("numpy.linalg._umath_linalg", "inv").get(),
                                  {DType::kFloat64, DType::kFloat64});
    };
    ir::GradientRequest request = {.span = span_,
                                   .leaves = leaves_,
                                   .result = parts.empty() ? budget_ : ResultOf(context, parts[0]),
                                   .budget = budget_,
                                   .uses_checkpoints = !speculates_,
                                   .expects_no_nan = speculates_,
                                   .new_exit = new_exit,
                                   .inverse = inverse};
    if (parts.empty()) {
      ir::Isolate(context.builder, request);
      return nullptr;
    }
    const bool has_assigned = HasChanged(before_, context.path.state().frame_state);
    if (wanted_ == Wanted::kTangent) UndoAssignments(context);
    const AbstractValue* aux = core::Resolve(context, parts[1]);
    std::vector<const AbstractValue**> outliving = Assigned(context);
    outliving.push_back(&aux);
    ir::Values kept;
    for (const AbstractValue** operand : outliving)
      MapArrays(context, *operand, [&](Value* array) { return kept.emplace_back(array); });
    ir::Builder& builder = context.builder;
    const ir::LastingWrites writes(builder, request, ArgumentArrays(context), kept);
    ir::SmoothSquaresOfLengths(builder, request);
    const ir::Values derivatives =
        is_forward_mode() ? ir::Values{ir::PushForward(builder, request, {direction_}, kept)}
                          : ir::Differentiate(builder, request, kept);
    if (!is_forward_mode()) ir::ExpectNoNanFromProducts(builder, request, derivatives);
    if (wanted_ != Wanted::kTangent && !writes.empty()) {
      const bool is_nested = before_.IsInGradient();
      if (!is_nested) RequireNoGenerator(context);
      writes.CarryOut(kept, is_nested);
    }
    const auto* next = kept.begin();
    for (const AbstractValue** operand : outliving)
      *operand = MapArrays(context, *operand, [&](Value*) { return *next++; });
    context.path.state().deopt_point = nullptr;

    core::AbstractValueFactory& values = context.values;
    const AbstractValue* value = values.Numpy(request.result);
    if (wanted_ == Wanted::kEffects) return values.None();
    if (wanted_ == Wanted::kTangent) {
      return values.Tuple(
          {value, values.Numpy(derivatives[0]), values.Bool(has_assigned || !writes.empty())});
    }
    AbstractValues trees = trees_;
    next = derivatives.begin();
    for (const AbstractValue*& tree : trees)
      tree = MapLeaves(context, tree, [&](const AbstractValue* leaf) {
        return IsRealFloat(leaf) ? WithValue(context, leaf, *next++) : values.None();
      });
    const AbstractValue* gradient = is_single_ ? trees[0] : values.Tuple(trees);
    if (wanted_ == Wanted::kGradient) return has_aux_ ? values.Tuple({gradient, aux}) : gradient;
    return values.Tuple({has_aux_ ? values.Tuple({value, aux}) : value, gradient});
  }

  core::FrameState before_;  // The caller's state at the call.
  Wanted wanted_;
  std::vector<int64_t> numbers_;
  bool is_single_;
  bool has_aux_;
  bool speculates_;
  Value* budget_;
  Value* direction_ = nullptr;
  AbstractValues arguments_;
  AbstractValues trees_;  // The arguments that are differentiated.
  ir::Values leaves_;
  ir::Span span_ = {};
  bool has_real_result_ = false;
  std::optional<int> int_result_at_;  // The source location of the first `return` of an int.
};

const AbstractValue* Differentiate(Context& context, const Call& call) {
  if (context.policy.runs_on_device) core::BailOut(Reason::kGradientOnNpu);
  if (call.use != ResultUse::kPush || call.needs_frame)
    core::BailOut(Reason::kGradientSpecialMethod);
  const auto gradient = std::make_shared<Gradient>(context, call.positional[1]);
  const auto differentiation = std::make_shared<core::Differentiation>(core::Differentiation{
      std::bind_front(&Gradient::Split, gradient), std::bind_front(&Gradient::Finish, gradient)});
  context.deopt_points.BeginTransaction();
  // Marking the leaves and binding the arguments already count as part of the gradient, so a
  // placeholder for its frame is pushed first.
  std::vector<core::Frame>& frames = context.path.state().frame_state.frames;
  frames.push_back(frames.back());
  frames.back().differentiation = differentiation;
  context.policy.is_differentiated = true;
  context.policy.is_observable = false;
  Call inner = {.positional = gradient->Begin(context, call), .keywords = call.keywords};
  inner.positional.insert(inner.positional.begin(), call.positional[0]);
  core::Frame frame = NewFrame(context, FromPrelude(context, "applied"), inner);
  frame.differentiation = differentiation;
  frames.back() = std::move(frame);
  return nullptr;
}

// Handles `grad` and `value_and_grad`, whose result is just a partial of `differentiate`.
core::Handler Transform(Wanted wanted) {
  return [wanted](Context& context, const Call& call) {
    const auto [function, numbers, has_aux, budget] =
        call.Bind(1, {"function", "argnums", "has_aux", "*memory_budget"});
    core::AbstractValueFactory& values = context.values;
    const auto named = [&](const char* module, const char* name) {
      return values.Constant(FindInModule(module, name).get());
    };
    const AbstractValue* request = values.Tuple(
        {values.Int(static_cast<int>(wanted)), numbers != nullptr ? numbers : values.Int(0),
         has_aux != nullptr ? has_aux : values.Bool(false),
         budget != nullptr ? budget : named(kModule, "MEMORY_BUDGET")});
    return Invoke(context, named("functools", "partial"),
                  {.positional = {named(kModule, "differentiate"), function, request}});
  };
}

const AbstractValue* StopGradient(Context& context, const Call& call) {
  const auto [tree] = call.Bind(1, {"/x"});
  if (!context.policy.is_differentiated) return tree;
  return MapLeaves(context, tree, [&](const AbstractValue* leaf) {
    if (!leaf->is_numeric() || !IsInexact(leaf->dtype())) return leaf;
    return WithValue(
        context, leaf,
        ir::StopGradient(context.builder, leaf->ir_value, context.deopt.FailureExit()));
  });
}

}  // namespace

void AddGradients(FunctionTable& table) {
  table.Add(kModule, "differentiate", Differentiate);
  table.Add(kModule, "grad", Transform(Wanted::kGradient));
  table.Add(kModule, "value_and_grad", Transform(Wanted::kValueAndGradient));
  table.Add(kModule, "constant", [](Context& context, const Call& call) {
    return context.values.Int(core::StaticInt(context, call.positional[0], "`argnums`"));
  });
  table.Add(kModule, "stop_gradient", StopGradient);
}

}  // namespace stillframe::capture
