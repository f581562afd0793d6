// Captures the calls that are not inlined. The callee becomes a function of the region's graph.
//
// A function is called if it is recursive, or if a large region would otherwise have several copies
// of it. It has a version for each combination of bare numbers and addresses that it is passed, and
// the scheduler captures those after the region's own code. All of them share the region's inputs,
// so a call checks no guard.
#include "codegen/ir/functions.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

using core::CalledFunction;
using core::Frame;

// In a short function of numbers that uses no name but its own, the calls take most of the time.
// Inlining one level removes more than half of them.
bool InlinesIntoItself(Context& context, const Frame& callee) {
  const auto is_number_or_unbound = [](const AbstractValue* value) {
    return value->is_python_scalar() || value->form == Form::kEmpty;
  };
  return context.path.state().frame_state.frames.size() == 1 && context.entry.function != nullptr &&
         callee.bytecode().size() <= tuning::kLongestInlinedIntoItself &&
         !callee.bytecode().HasLoopAfter(-1) &&
         PyTuple_GET_SIZE(callee.bytecode().code()->co_names) <= 1 &&
         std::ranges::all_of(callee.slots, is_number_or_unbound);
}

// Whether the value loses nothing that matters by being passed as a number or an address.
bool IsEasyToPass(const AbstractValue* value) {
  const bool is_record =
      value->form == Form::kTuple || value->form == Form::kInstance || value->form == Form::kUnion;
  return value->form == Form::kEmpty || value->is_python_scalar() || value->is_real() ||
         (is_record && std::ranges::all_of(value->items, IsEasyToPass));
}

bool IsWorthSharing(Context& context, const Frame& callee) {
  core::RetryHints& hints = context.hints;
  const auto cost = hints.inlining_costs.find(callee.profile);
  if (cost == hints.inlining_costs.end() || cost->second.needs_inlining ||
      cost->second.operations < tuning::kOperationsWorthCall ||
      context.path.state().transaction != nullptr || callee.profile->is_prelude ||
      !std::ranges::all_of(callee.slots, IsEasyToPass))
    return false;
  if (context.first_results.contains(callee.profile) &&
      context.graph.operation_count() >= tuning::kOperationsBeforeSharing)
    hints.shared.insert(callee.profile);
  return hints.shared.contains(callee.profile);
}

bool IsPassed(const AbstractValue* parameter) {
  return parameter->is_scalar() || parameter->form == Form::kObject;
}

// Returns the argument in the form in which the callee gets it.
const AbstractValue* AsParameter(Context& context, const Frame& callee, int slot, bool is_receiver,
                                 bool is_generic) {
  const AbstractValue* value = context.path.Latest(callee.slots[slot]);
  if (value->form == Form::kEmpty) return value;
  if (value->form == Form::kUnion && context.path.CanDecide())
    value = core::Resolve(context, value);
  if (value->is_scalar() && !is_generic && SlotsOf(value->dtype()) == 1 &&
      context.inputs.BoxOf(value) == nullptr)
    return value;
  const bool may_stay = value->form == Form::kInput ||
                        (value->form == Form::kConstant && !value->Is(Py_None)) ||
                        (value->is_array() && value->input >= 0);
  if (may_stay && !context.hints.varying_parameters.contains({callee.profile, slot})) return value;
  // The call of a method has had to check the class already.
  if (is_receiver && !is_generic && HasUserClass(value) && !IsClass(value)) {
    AbstractValue receiver = *context.objects.Materialize(value);
    receiver.class_input = context.inputs.Canonical(receiver.class_input);
    receiver.length = -1;
    return context.values.Make(std::move(receiver));
  }
  return context.objects.Unchecked(value);
}

bool AreAlike(const AbstractValue* first, const AbstractValue* second) {
  if (first->form != second->form) return false;
  if (first->is_scalar()) return first->dtype() == second->dtype();
  if (first->form == Form::kObject) return first->class_input == second->class_input;
  return first == second || (first->form == Form::kConstant && first->object == second->object);
}

// A function that returns one class of number, or only `None`, does so without a box.
ValueClass ResultClassOf(Context& context, CodeProfile& profile) {
  std::vector<ValueClass> classes = profile.returns().seen();
  if (classes.empty()) {
    const auto first = context.first_results.find(&profile);
    classes = {
        core::TypePredictor::ClassOf(first != context.first_results.end() ? first->second : nullptr)
            .value_or(ValueClass{{Guard::Kind::kInt, &PyLong_Type}})};
  }
  const Guard& guard = classes[0].guard;
  const bool is_bare =
      guard.object.get() == Py_None || (guard.is_scalar() && guard.kind != Guard::Kind::kComplex);
  return classes.size() == 1 && is_bare && !classes[0].may_be_nan
             ? classes[0]
             : ValueClass{{Guard::Kind::kHandle}};
}

// Returns the version that fits the arguments, and changes those to what the call has to pass.
const CalledFunction& VersionFor(Context& context, Frame& callee, bool has_receiver) {
  const auto is_version = [&](const CalledFunction& known) {
    return known.frame.function == callee.function && known.frame.fastmath == callee.fastmath;
  };
  const bool is_generic =
      std::ranges::count_if(context.functions, is_version) >= tuning::kMostVersionsOfFunction;
  // The callee cannot know what else has the float, so a NaN must get its identity here.
  for (const AbstractValue*& argument : callee.slots) {
    argument = context.path.Latest(argument);
    if (argument->is_float() && argument->input < 0 && argument->box == nullptr)
      argument = context.objects.PrepareFloat(argument);
  }
  for (int slot = 0; slot < std::ssize(callee.slots); ++slot)
    callee.slots[slot] = AsParameter(context, callee, slot, has_receiver && slot == 0, is_generic);
  for (const CalledFunction& known : context.functions) {
    if (!is_version(known)) continue;
    if (std::ranges::equal(known.frame.slots, callee.slots, AreAlike)) return known;
    for (int slot = 0; slot < std::ssize(callee.slots); ++slot) {
      const std::array both = {known.frame.slots[slot], callee.slots[slot]};
      // It is worth a version to know which function is passed, or that an array is an input.
      const auto is_data = [](const AbstractValue* value) {
        return !IsPassed(value) && !value->is_array() &&
               (PyCallable_Check(value->object) == 0 || (HasUserClass(value) && !IsClass(value)));
      };
      if (!AreAlike(both[0], both[1]) && std::ranges::any_of(both, is_data))
        context.hints.is_outdated |=
            context.hints.varying_parameters.emplace(callee.profile, slot).second;
    }
  }
  return context.functions.emplace_back(
      CalledFunction{callee, ResultClassOf(context, *callee.profile),
                     static_cast<int>(context.functions.size()) + 1});
}

const AbstractValue* EmitCall(Context& context, Frame callee, bool has_receiver) {
  const core::FrameState& frame_state = context.path.state().frame_state;
  NoteCall(context);
  callee.function = context.inputs.Canonical(callee.function);
  callee.fastmath |= frame_state.IsUnderFastmath();
  const CalledFunction& version = VersionFor(context, callee, has_receiver);
  std::erase_if(callee.slots, std::not_fn(IsPassed));
  context.locals.survey.NoteCall(frame_state, callee.profile);
  context.graph.NoteArithmetic();
  const auto first = context.first_results.find(callee.profile);
  const AbstractValue* result = context.objects.CallFunction(
      {.kind = Operation::Kind::kCallFunction,
       .function = version.number,
       .frames = static_cast<int>(frame_state.frames.size()),
       .calls_root = callee.profile == context.entry.root},
      callee.slots, version.result, first != context.first_results.end() ? first->second : nullptr);
  if (!result->is_unchecked() || callee.profile->returns().seen().empty()) return result;
  AbstractValue predicted = *result;
  predicted.feedback = &callee.profile->returns();
  return context.values.Make(std::move(predicted));
}

}  // namespace

const AbstractValue* TryToCall(Context& context, const Frame& callee, const Call& call) {
  const std::vector<Frame>& frames = context.path.state().frame_state.frames;
  // Sharing code is not enough for recursion: one decorator may have wrapped several functions.
  const auto outer = std::ranges::find_if(frames, [&](const Frame& frame) {
    return frame.profile == callee.profile && (callee.function->form == Form::kFunction ||
                                               frame.function->object == callee.function->object);
  });
  const bool can_call = callee.function->form == Form::kInput && callee.use == ResultUse::kPush &&
                        context.policy.can_use_real_objects &&
                        !context.policy.needs_virtual_objects &&
                        !context.hints.with_real_frames.contains(callee.profile);
  if (outer == frames.end() && !context.hints.recursive.contains(callee.profile)) {
    return can_call && IsWorthSharing(context, callee)
               ? EmitCall(context, callee, call.has_receiver)
               : nullptr;
  }
  if (can_call && outer != frames.end() && InlinesIntoItself(context, callee)) return nullptr;
  if (!can_call && call.needs_frame) core::BailOut(Reason::kRecursiveCallOfSpecialMethod);
  // The level that has been inlined is only a further copy. And if this call has to be a graph
  // break, the outermost one should be, since the real call then enters a region of its own.
  if (callee.profile != frames[0].profile &&
      context.hints.recursive.insert(callee.profile).second) {
    if (!can_call) throw core::Restart{};
    context.hints.is_outdated = true;
  }
  if (!can_call)
    core::BailOut({Reason::kRecursiveCallOf, ToString(callee.bytecode().code()->co_name)});
  return EmitCall(context, callee, call.has_receiver);
}

core::State BeginFunction(Context& context, const CalledFunction& function) {
  context.entry = {context.entry.root, &function, {}};
  context.heap.first_unexposed.reset();
  ir::AddFunction(context.builder, function.number);
  ir::Node* arguments = context.builder.Append(ir::Op::kArguments, {});
  Frame frame = function.frame;
  for (const AbstractValue*& parameter : frame.slots) {
    if (!IsPassed(parameter)) continue;
    parameter = context.values.Make({.form = parameter->form,
                                     .ir_value = context.builder.graph().AddResult(
                                         arguments, ir::Type::Scalar(parameter->dtype())),
                                     .type = parameter->type,
                                     .class_input = parameter->class_input,
                                     .prediction = parameter->prediction,
                                     .feedback = parameter->feedback});
  }
  return {.frame_state = {.frames = {std::move(frame)}},
          .cursor = context.path.NewCursor(context.builder.region())};
}

// The callers have assumed the class of the result. If that was wrong, the capture is repeated, so
// compiled code never has to check it.
void ReturnFromFunction(Context& context, const AbstractValue* result) {
  const Guard& assumed = context.entry.function->result.guard;
  const bool is_bare = assumed.kind != Guard::Kind::kHandle;
  if (is_bare || result->form == Form::kUnion) result = core::Resolve(context, result);
  std::optional<ValueClass> actual = core::TypePredictor::ClassOf(result);
  if (actual.has_value() && result->is_float())
    actual->may_be_nan = context.inputs.BoxOf(result) != nullptr;
  if (is_bare && (!actual.has_value() || result->form == Form::kObject))
    actual = ValueClass::OfType(TypeOf(result) != nullptr ? TypeOf(result) : &PyBaseObject_Type);
  FeedbackSlot& returns = context.path.frame().profile->returns();
  const bool is_first = returns.seen().empty();
  const bool is_news = actual.has_value() && returns.Add(*actual);
  const bool fits = !is_bare || (actual.has_value() && actual->guard.kind == assumed.kind &&
                                 actual->guard.type == assumed.type && !actual->may_be_nan);
  // Any further result might follow from the wrong guess.
  if (!fits && is_first) throw core::Restart{};
  context.hints.is_outdated |= !fits || (is_news && !is_bare);
  if (!is_bare) {
    result = context.objects.Unchecked(result);
  } else if (fits) {
    result = result->is_scalar() ? context.values.Make({result->form, result->ir_value})
                                 : context.values.None();
  }
  context.deopt.Return(result);
}

}  // namespace stillframe::capture
