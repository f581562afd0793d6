// Gives an instruction its generic form, in which our interpreter runs it inside the region.
//
// An instruction that cannot be compiled ends its path with an exit at first. That costs nothing
// unless it is reached, and lets the rest of the region keep its objects virtual and put off its
// assignments. The generic form gives up those two, and in return it is several times cheaper than
// an exit and needs no further region. So it is used where the instruction is known to run often.
// If it is also known to raise, the exception's handler is compiled too.
#include <algorithm>
#include <ranges>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/core/snapshots.h"
#include "frame_eval/capture/paths/widening.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/generic_form.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

using core::Frame;
using core::State;
using core::States;
using cpython::kNoPosition;
using cpython::Opcode;
using objects::GenericForm;

bool AlwaysRaises(const Instruction& instruction) {
  return instruction.opcode == Opcode::kRaise || instruction.opcode == Opcode::kReraise;
}

// Whether an exception would reach a handler that can be compiled. That of an inlined call cannot:
// the traceback refers to the call's frame, which lasts only as long as the generic form.
bool CanBeCaught(const std::vector<Frame>& frames) {
  for (size_t depth = 1; depth < frames.size(); ++depth) {
    // A loop would take a `StopIteration` for its end, and a load adds to an `AttributeError`.
    if (frames[depth].instruction().handler != kNoPosition ||
        frames[depth].use == ResultUse::kItemOfIterator ||
        frames[depth - 1].instruction().opcode == Opcode::kLoadAttribute)
      return false;
  }
  return frames[0].instruction().handler > frames[0].position;
}

// A function that has been made real is no longer inlined, which a loop would pay for many times. A
// region that starts after an exit has it as an input, and does inline it.
bool WouldLoseInlining(const Frame& frame) {
  const auto is_function = [](const AbstractValue* value) {
    return value->form == Form::kFunction;
  };
  return std::ranges::any_of(frame.slots | std::views::take(frame.local_count()), is_function) &&
         frame.bytecode().HasLoopAfter(-1);
}

// A method of an array may depend on how many references to the array there are, as `resize` does.
bool CallsMethodOfArray(const Frame& frame) {
  const Instruction& instruction = frame.instruction();
  const auto is_such = [](const AbstractValue* value) {
    return value->form == Form::kMethod && value->object == Name<"resize">();
  };
  return instruction.opcode == Opcode::kCall &&
         std::any_of(frame.slots.end() - instruction.argument - 2, frame.slots.end(), is_such);
}

bool IsWanted(Context& context, const core::Bailout& bailout) {
  if (!context.deopt.CanBeGeneric(bailout)) return false;
  const std::vector<Frame>& frames = context.path.before().frame_state.frames;
  const Instruction& instruction = frames.back().instruction();
  // Only a generic form leads into a handler, and then the whole handler is worth compiling.
  const bool is_part_of_handler =
      instruction.opcode >= Opcode::kReraise && context.heap.first_unexposed.has_value();
  const bool is_call_of_own =
      bailout.cause.reason == Reason::kRecursiveCallOf && !context.hints.with_real_frames.empty();
  if (!is_part_of_handler && !is_call_of_own && !context.deopt.IsGenericIf(kRuns)) return false;
  if (AlwaysRaises(instruction) && !CanBeCaught(frames)) return false;
  if (context.request.generic_forms == core::GenericForms::kEverywhere) {
    const auto is_foreign = [&](const Frame& frame) {
      return frame.profile->IsForeignTo(*frames[0].profile);
    };
    if (std::ranges::any_of(frames | std::views::drop(1), is_foreign)) return false;
  } else if (std::ranges::any_of(frames, WouldLoseInlining)) {
    return false;
  }
  return !CallsMethodOfArray(frames.back());
}

// Adds the hints that a generic form needs. Returns false if this attempt cannot have one here.
bool PrepareRegion(Context& context) {
  core::RetryHints& hints = context.hints;
  if (context.entry.function != nullptr) {
    hints.with_real_frames.insert(context.entry.function->frame.profile);
    hints.is_outdated = true;
    return false;
  }
  core::FrameState frame_state = context.path.before().frame_state;
  frame_state.DropUnreachableCells();
  for (const int cell : std::views::keys(frame_state.cells))
    hints.is_outdated |= hints.with_real_cells.insert(context.heap.cell_makers[cell]).second;
  for (const Frame& frame : frame_state.frames)
    hints.generic_places.insert({{frame.profile, frame.position},
                                 {frame.profile, frame.bytecode().PlaceInLine(frame.position)}});
  hints.is_outdated |= context.heap.loops_without_generic_forms > 0;
  NoteCall(context);
  return frame_state.cells.empty();
}

// Puts the function and its receiver in the place of a method, so that none has to be bound.
void SplitMethod(Context& context) {
  const Instruction& instruction = context.path.frame().instruction();
  if (instruction.opcode != Opcode::kCall) return;
  const AbstractValue*& first = context.path.Peek(instruction.argument + 2);
  const AbstractValue*& second = context.path.Peek(instruction.argument + 1);
  const AbstractValue* method = first->form == Form::kEmpty    ? second
                                : second->form == Form::kEmpty ? first
                                                               : nullptr;
  if (method == nullptr || method->form != Form::kMethod) return;
  PyTypeObject* type = TypeOf(method->items[0]);
  PyObject* built_in = method->items.size() == 1 && type != nullptr && IsPermanent(AsObject(type))
                           ? cpython::FindInType(type, method->object)
                           : nullptr;
  if (method->items.size() == 1 &&
      (built_in == nullptr || !Py_IS_TYPE(built_in, &PyMethodDescr_Type)))
    return;
  first = built_in != nullptr ? context.values.Constant(built_in) : method->items[1];
  second = method->items[0];
}

// The values on the stacks stay virtual, except for the operands, since no code can look at them.
void ExposeFrames(Context& context, const cpython::StackUse& use) {
  core::FrameState& frame_state = context.path.state().frame_state;
  context.locals.ForgetDeadValues(frame_state);
  for (int depth = use.depth(); depth > 0; --depth) {
    if (use.Reads(depth)) context.objects.Expose(context.path.Peek(depth), /*may_be_kept=*/true);
  }
  for (const Frame& frame : frame_state.frames) {
    for (int slot = 0; slot < frame.local_count(); ++slot)
      context.objects.Expose(frame.slots[slot], /*may_be_kept=*/false);
  }
}

// Returns the node's results. Its exit goes back to before the instruction, and is for the cases
// that the operation declines. If the region has to end after the instruction, the operation builds
// the frames itself.
ir::Values Emit(Context& context, const core::Bailout& bailout, GenericForm form,
                int result_count) {
  const core::FrameState frame_state = context.path.LatestFrameState();
  for (const Frame& any : frame_state.frames) form.code.push_back(&any.bytecode());
  core::PlannedSnapshot planned = core::PlanSnapshot(frame_state, context.heap.variables, nullptr);
  ir::Node* node =
      context.builder.Append(ir::Op::kHost, {planned.values.begin(), planned.values.end()});
  const Frame& frame = frame_state.frames.back();
  form.is_graph_break =
      bailout.kind == ir::ExitKind::kUnsupported && !frame.bytecode().AlwaysRaises(frame.position);
  node->exit = context.graph.NewExit(
      {bailout.cause, form.is_graph_break ? bailout.kind : ir::ExitKind::kStep},
      context.graph.NewSnapshot(frame_state));
  if (!form.is_caught && CanBeCaught(frame_state.frames))
    context.graph.DetailsOf(node->exit).avoided_by = kRuns | kRaises;
  node->label = "generic";
  form.exit = node->exit->id;
  form.last_irrelevant_read = context.heap.reads_before_loops.value_or(context.inputs.read_count());
  node->Get<ir::HostAttributes>().operation =
      context.graph.AddOperation({.kind = Operation::Kind::kGeneric,
                                  .operands = std::move(planned.plan),
                                  .generic = std::make_shared<GenericForm>(std::move(form))});
  context.graph.NoteArithmetic();
  context.graph.NoteNeedForInlining();
  context.deopt_points.NoteWrite();
  context.heap.first_unexposed = context.graph.operation_count();
  ir::Values results;
  for (int i = 0; i < result_count; ++i)
    results.push_back(context.builder.graph().AddResult(node, ir::Type::Scalar(DType::kInt64)));
  return results;
}

// Pops what a jump removes beyond its operands, which is the iterator at the end of a loop.
void DropAfterJump(Context& context, State& state, int count, int next) {
  const bool jumps_back = next != state.frame().position + 1 &&
                          state.frame().bytecode().JumpsBack(state.frame().position);
  EmitBetweenInstructions(context, state, [&](core::FrameState& frame_state) {
    Frame& frame = frame_state.frames.back();
    frame.slots.resize(frame.slots.size() - count);
    frame.position = next;
    context.deopt_points.NoteWrite();
  });
  state.jumped_back = jumps_back;
}

// The exception takes the inlined frames with it, and the top of the outermost frame's stack.
void CheckDropsOfUnwinding(Context& context, State state, const AbstractValues& raised) {
  EmitBetweenInstructions(context, state, [&](core::FrameState& frame_state) {
    frame_state.frames.resize(1);
    Unwind(frame_state.frames.back(), raised);
    context.deopt_points.NoteWrite();
  });
}

States RunGenerically(Context& context, const core::Bailout& bailout) {
  const Frame frame = context.path.frame();
  const Instruction& instruction = frame.instruction();
  const cpython::StackUse use = *cpython::StackUseOf(instruction);  // NOLINT(*-optional-access)
  const std::vector<Frame>& frames = context.path.state().frame_state.frames;
  const bool is_caught =
      (AlwaysRaises(instruction) || context.deopt.IsGenericIf(kRaises)) && CanBeCaught(frames);
  const int raised_count = !is_caught ? 0 : frames[0].instruction().handler_takes_place ? 2 : 1;
  context.locals.survey.NoteExit(context.path.before().frame_state,
                                 {bailout.cause, ir::ExitKind::kStep});
  SplitMethod(context);
  ExposeFrames(context, use);
  const ir::Values results = Emit(context, bailout, {.use = use, .is_caught = is_caught},
                                  1 + std::max(use.pushes, raised_count));
  State state = std::move(context.End().back());
  state.frame().slots.resize(state.frame().slots.size() - use.pops);
  const auto has_outcome = [&](GenericForm::Outcome outcome) {
    return context.builder.Equal(results[0], context.builder.Int(outcome));
  };

  States states;
  if (is_caught) {
    AbstractValues raised;
    for (int i = 1; i <= raised_count; ++i)
      raised.push_back(context.values.Make({Form::kObject, results[i]}));
    states.push_back(AlwaysRaises(instruction) ? state : context.path.SplitOff(state, [&] {
      return has_outcome(GenericForm::kRaises);
    }));
    CheckDropsOfUnwinding(context, states.back(), raised);
    Unwind(states.back().frame(), raised);
    if (AlwaysRaises(instruction)) return states;
  }
  if (instruction.target != kNoPosition) {
    states.push_back(
        context.path.SplitOff(state, [&] { return has_outcome(GenericForm::kJumpsOrIsTrue); }));
    DropAfterJump(context, states.back(), use.drops_if_taken, instruction.target);
  }
  context.builder.SetRegion(state.cursor->region);
  for (int depth = use.pushes; depth > 0; --depth) {
    state.frame().slots.push_back(
        use.gives_bool
            ? context.values.Python(has_outcome(GenericForm::kJumpsOrIsTrue))
            : context.values.Make({.form = Form::kObject,
                                   .ir_value = results[1 + use.pushes - depth],
                                   .feedback = frame.profile->FindSlot(
                                       frame.position, CodeProfile::SlotOfResult(depth))}));
  }
  if (use.drops_otherwise > 0) {
    DropAfterJump(context, state, use.drops_otherwise, frame.position + 1);
  } else {
    ++state.frame().position;
  }
  states.push_back(std::move(state));
  return states;
}

void CountBreak(Context& context, const core::Bailout& bailout) {
  const std::optional<core::CaptureLimits>& limits = context.request.limits;
  const Frame& frame = context.path.before().frame();
  if (!limits.has_value() ||
      (bailout.kind != ir::ExitKind::kUnsupported && bailout.kind != ir::ExitKind::kStep) ||
      (frame.profile->behaviours[frame.position] & kRuns) == 0)
    return;
  context.hints.breaks.emplace(frame.profile, frame.position);
  if (context.hints.breaks.size() > limits->most_breaks) throw core::OverLimit::kBreaks;
}

}  // namespace

States RunGenericallyOrExit(Context& context, const core::Bailout& bailout) {
  CountBreak(context, bailout);
  if (!IsWanted(context, bailout)) return context.Abandon(bailout);
  // Unknown code could tell that the frame of an inlined generator is a new one for each item.
  if (std::ranges::count(context.path.before().frame_state.frames, ResultUse::kNextItem,
                         &Frame::use) != 0)
    context.deopt_points.BailOutOfGenerator(bailout.cause);
  context.deopt.RequireNoChange(bailout.cause);
  if (!PrepareRegion(context)) return context.Abandon(bailout);
  // The instruction starts again. What it has emitted so far has had no effect.
  States states = context.path.TakeForks();
  State again = context.path.before();
  again.cursor = context.path.state().cursor;
  again.decisions.clear();
  again.results_of_changes.clear();
  context.Begin(std::move(again));
  std::ranges::move(RunGenerically(context, bailout), std::back_inserter(states));
  return states;
}

bool HasGenericForms(const Context& context, const Frame& frame) {
  const auto first = context.hints.generic_places.lower_bound({frame.profile, frame.position});
  return first != context.hints.generic_places.end() && first->first == frame.profile &&
         first->second < frame.bytecode().LoopEnd(frame.position);
}

}  // namespace stillframe::capture
