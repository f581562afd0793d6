// The scheduler follows paths in the order of their positions. So all the paths that reach an
// instruction arrive before any of them goes on, and those with the same types can be joined.
#include "frame_eval/capture/capture.h"

#include <algorithm>
#include <list>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/paths/classes.h"
#include "frame_eval/capture/paths/dead_locals.h"
#include "frame_eval/capture/paths/iteration_counts.h"
#include "frame_eval/capture/paths/joins.h"
#include "frame_eval/capture/paths/widening.h"
#include "frame_eval/cpython/frame.h"
#include "frame_eval/cpython/layouts.h"
#include "runtime/call_context.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

using core::State;
using core::States;
using cpython::kNoPosition;

void AppendStates(States& states, States more) {
  if (states.empty()) {
    states = std::move(more);
  } else {
    std::ranges::move(more, std::back_inserter(states));
  }
}

States Extract(States& states, absl::FunctionRef<bool(const State&)> wanted) {
  if (std::ranges::none_of(states, wanted)) return {};
  if (std::ranges::all_of(states, wanted)) return std::exchange(states, {});
  States taken;
  States rest;
  for (State& state : states) (wanted(state) ? taken : rest).push_back(std::move(state));
  states = std::move(rest);
  return taken;
}

bool AreAtJumpTarget(const States& states) {
  return !states.empty() && states[0].frame().bytecode().IsJumpTarget(states[0].frame().position);
}

// Partitions the states into groups that can each be joined into one state.
std::vector<States> Group(Context& context, States states, bool tagging) {
  std::vector<States> groups;
  for (State& state : states) {
    auto group = std::ranges::find_if(groups, [&](States& known) {
      return known[0].jumped_back == state.jumped_back &&
             SameTypes(context, known[0].frame_state, state.frame_state, tagging);
    });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(std::move(state));
  }
  return groups;
}

std::vector<core::FrameState*> FrameStatesOf(States& states) {
  std::vector<core::FrameState*> frame_states;
  for (State& state : states) frame_states.push_back(&state.frame_state);
  return frame_states;
}

// The sort key that decides which state runs next. A state that has entered a loop in the middle
// and now jumps back to its head waits until the rest of that loop's body has been captured.
std::array<int, 3> SchedulingKey(const State& state) {
  const cpython::Bytecode& bytecode = state.frame().bytecode();
  const int position = state.frame().position;
  if (!state.jumped_back) return {bytecode.PlaceInLine(position), 2 * position, 0};
  const int last = bytecode.LoopEnd(position) - 1;
  const int place = bytecode.PlaceInLine(last);
  return {place, place == last ? INT_MAX : (2 * last) + 1, -position};
}

// Whether the state is after `begin` and before `end`. A handler counts as being where it belongs,
// unless the span is part of a handler itself.
bool IsInSpan(const State& state, int begin, int end) {
  const cpython::Bytecode& bytecode = state.frame().bytecode();
  int position = state.frame().position;
  if (position != core::kReturned && end != core::kReturned &&
      bytecode.PlaceInLine(end - 1) == end - 1)
    position = bytecode.PlaceInLine(position);
  return position > begin && position < end;
}

class Scheduler {
 public:
  explicit Scheduler(Context& context) : context_(context) {}

  // Returns the states in which the innermost frame has returned.
  States RunFrame(State entry) {
    States states;
    states.push_back(std::move(entry));
    return RunSpan(std::move(states), kNoPosition, core::kReturned);
  }

  // In code with no decorator, a region that starts in a loop ends with that loop. In sampled code,
  // one that starts after the head also ends at the head, which saves a copy of the loop.
  void RunRegion(State entry) {
    const cpython::Bytecode& bytecode = entry.frame().bytecode();
    start_ = entry.frame().position;
    const int head = bytecode.LoopAround(start_);
    if (head <= 0 || context_.request.origin == Origin::kDecorated) {
      RunFrame(std::move(entry));
      return;
    }
    const bool ends_at_head = context_.request.origin == Origin::kSampled && head != start_;
    States states;
    states.push_back(std::move(entry));
    for (State& state :
         RunSpan(std::move(states), ends_at_head ? head : bytecode.FirstHeadOf(head) - 1,
                 bytecode.LoopEnd(head)))
      Postpone(std::move(state), Reason::kLoopIsCompiledAlone);
  }

 private:
  // Runs the states until each has left the positions after `begin` and before `end`.
  States RunSpan(States pending, int begin, int end) {
    States left;
    while (true) {
      AppendStates(
          left, Extract(pending, [&](const State& state) { return !IsInSpan(state, begin, end); }));
      if (pending.empty()) return left;
      const std::array turn = SchedulingKey(std::ranges::min(pending, {}, SchedulingKey));
      for (State& state : Meet(Extract(
               pending, [&](const State& other) { return SchedulingKey(other) == turn; }))) {
        // The loop is too long for one region. If this region ran on into the next iteration, each
        // later one would start at a different position.
        if (state.jumped_back && state.frame().profile->hit_size_limit &&
            state.transaction == nullptr) {
          Postpone(std::move(state), Reason::kLoopVeryLong);
          continue;
        }
        const bool heads_loop =
            state.frame().bytecode().LoopEnd(state.frame().position) != kNoPosition;
        AppendStates(pending,
                     heads_loop ? RunLoop(std::move(state)) : RunStraight(std::move(state)));
      }
    }
  }

  // Joins the states that have the same position and the same types. See `Join` for `scope`.
  States Meet(States states, ir::Region* scope = nullptr) {
    for (State& state : states) context_.heap.AddMissingRoots(state.frame_state);
    if (states.size() == 1 && scope == nullptr) return states;
    for (State& state : states) context_.locals.ForgetDeadValues(state.frame_state);
    ReconcileDeadLocals(context_, states);
    // Within a stretch of straight code a few paths stay apart, which lets their expressions fuse
    // and spares checking a class again.
    const bool is_join = scope != nullptr || AreAtJumpTarget(states);
    if (!states.empty() && (is_join || states[0].frame().position == core::kReturned ||
                            states.size() > tuning::kMostClassesAtLoad))
      ForgetDifferentClasses(context_, FrameStatesOf(states), states.size());
    std::vector<States> groups = Group(context_, states, is_join);
    if (groups.size() > tuning::kMostUntaggedPaths)
      groups = Group(context_, states, /*tagging=*/true);
    if (groups.size() > 1) {
      const Widening how =
          groups.size() > tuning::kMostUntaggedPaths ? Widening::kAll : Widening::kLikeOthers;
      if (WidenAll(context_, states, how)) groups = Group(context_, states, /*tagging=*/true);
    }
    States joined;
    for (States& group : groups) {
      const int position = group[0].frame().position;
      const auto versions = std::ranges::count(
          joined, position, [](const State& state) { return state.frame().position; });
      State state = Join(context_, std::move(group), scope);
      if (versions < MostVersions(state, tuning::kMostVersionsAtJoin) ||
          position == core::kReturned) {
        joined.push_back(std::move(state));
      } else {
        Postpone(std::move(state), Reason::kTooManyVersionsAtJoin);
      }
    }
    return joined;
  }

  // How many versions of some code are allowed. A transaction keeps the full number even in a large
  // region, because postponing one of its paths would turn all of it into a graph break.
  int MostVersions(const State& state, int usually) const {
    const core::CapturePolicy policy = PolicyFor(context_.request, state.frame_state);
    if (policy.is_final) return tuning::kMostVersionsWithoutFallback;
    if (policy.runs_on_device && state.transaction == nullptr) usually = tuning::kMostVersionsOnNpu;
    if (policy.is_differentiated) usually = tuning::kMostVersionsWithoutFallback;
    const bool is_large = context_.graph.size() - size_before_ >= tuning::kLargeRegion;
    // The versions of straight code, as for the classes of a method's receiver, soon meet again.
    const bool may_multiply = state.frame().position == core::kReturned ||
                              state.frame().bytecode().IsJumpTarget(state.frame().position);
    return is_large && may_multiply && state.transaction == nullptr ? 2 : usually;
  }

  // Ends the path with an exit. What follows is compiled as a region of its own if it is reached.
  void Postpone(State state, Reason reason) {
    context_.Begin(std::move(state));
    context_.Abandon({reason});
  }

  // Runs one instruction, in each way that it can go, and any function that it inlines.
  States Step(State state) {
    const size_t depth = state.frame_state.frames.size();
    States ready;
    States calling;
    States done;
    ready.push_back(std::move(state));
    while (!ready.empty()) {
      context_.Begin(std::move(ready.back()));
      ready.pop_back();

      States outcomes;
      const ir::Region& region = *context_.builder.region();
      const size_t nodes_before = region.nodes.size();
      try {
        if (!context_.policy.has_python_frame &&
            context_.path.frame().bytecode().MayCatch(context_.path.frame().position))
          core::BailOut(Reason::kPackageCannotCatchExceptions);
        Execute(context_);
        CheckReleases(context_);
        CheckDrops(context_);
        context_.locals.survey.NoteCaptured(context_.path.before().frame());
        const AbstractValues& slots = context_.path.frame().slots;
        if (!slots.empty() && slots.back()->is_array()) context_.graph.NoteNeedForInlining();
        outcomes = context_.End();
      } catch (const core::Bailout& bailout) {
        core::AbandonWork(region, nodes_before);
        outcomes = RunGenericallyOrExit(context_, bailout);
      }
      for (State& outcome : outcomes) {
        if (outcome.cursor == nullptr) continue;
        if (outcome.frame_state.frames.size() > depth) {
          calling.push_back(std::move(outcome));
        } else {
          (outcome.decisions.empty() ? done : ready).push_back(std::move(outcome));
        }
      }
    }
    for (State& entry : calling) AppendStates(done, RunCallee(std::move(entry)));
    return done;
  }

  States RunCallee(State entry) {
    const CodeProfile* profile = entry.frame().profile;
    const int operations = context_.graph.operation_count();
    const int needs = context_.graph.needs_for_inlining();
    States returned =
        entry.frame().differentiation != nullptr ? RunGradient(entry) : RunFrame(std::move(entry));
    core::InliningCost& cost = context_.hints.inlining_costs[profile];
    cost.operations = std::max(cost.operations, context_.graph.operation_count() - operations);
    cost.needs_inlining |= context_.graph.needs_for_inlining() != needs;
    for (State& state : returned) ResumeCaller(state);
    return returned;
  }

  // Captures the function that is differentiated, joins its returns, and appends the derivatives.
  States RunGradient(State& entry) {
    const core::Differentiation& differentiation = *entry.frame().differentiation;
    const core::Frame& caller = entry.frame_state.frames.end()[-2];
    const std::pair<const CodeProfile*, int> place = {caller.profile, caller.position};
    ir::Region* scope = entry.cursor->region;
    const size_t begin = scope->nodes.size();
    States returned = RunFrame(entry);
    if (!returned.empty()) returned = Meet(std::move(returned), scope);
    entry.cursor = context_.path.NewCursor(scope);
    context_.Begin(returned.empty() ? entry : returned[0]);
    if (const auto refusal = context_.hints.refusals.find(place);
        refusal != context_.hints.refusals.end()) {
      scope->nodes.resize(begin);
      context_.builder.SetRegion(scope);
      return context_.Abandon(refusal->second);
    }
    try {
      if (returned.size() > 1) core::RefuseGradient(Reason::kGradientPathsDifferInType);
      const AbstractValue* result = differentiation.finish(
          context_,
          returned.empty() ? AbstractValues() : AbstractValues(context_.path.frame().slots));
      if (returned.empty()) return {};
      context_.path.frame().slots = {result};
    } catch (const core::Bailout& bailout) {
      context_.hints.refusals.emplace(
          place, core::Bailout{bailout.cause, ir::ExitKind::kError, true, bailout.place});
      throw core::Restart{};
    }
    return context_.End();
  }

  // Runs up to the next instruction at which paths may fork or join.
  States RunStraight(State state) {
    const auto& limits = context_.request.limits;
    if (limits.has_value() && std::chrono::steady_clock::now() > limits->deadline)
      throw core::OverLimit::kTime;
    while (true) {
      if (context_.graph.size() >=
          (state.transaction != nullptr ? 2 : 1) * tuning::kLargestRegion) {
        if (!std::exchange(context_.hints.unrolled_ranges, {}).empty()) {
          context_.hints.may_unroll = false;
          throw core::Restart{};
        }
        for (const core::Frame& frame : state.frame_state.frames)
          frame.profile->hit_size_limit = true;
        Postpone(std::move(state), Reason::kFunctionVeryLong);
        return {};
      }
      const int next = state.frame().position + 1;
      const bool may_meet =
          next == state.frame().bytecode().size() || state.frame().bytecode().IsJumpTarget(next);
      States states = Step(std::move(state));
      if (may_meet || states.size() != 1 || states[0].frame().position != next) return states;
      state = std::move(states[0]);
    }
  }

  // Runs one iteration, and returns the states that leave the loop. Those that come back to the
  // head are added to `repeating`.
  States RunBody(State head, States& repeating) {
    const int begin = head.frame().position;
    const int end = head.frame().bytecode().LoopEnd(begin);
    States leaving = RunSpan(RunStraight(std::move(head)), begin, end);
    AppendStates(repeating, Extract(leaving, [begin](const State& state) {
                   return state.frame().position == begin;
                 }));
    return leaving;
  }

  static bool IsUnrolled(const State& state) {
    const cpython::Instruction& head = state.frame().instruction();
    return head.opcode == cpython::Opcode::kForNext &&
           IteratesOverKnownItems(state.frame().slots.end()[-head.argument]);
  }

  States RunLoop(State entry) {
    States leaving;
    States repeating;
    repeating.push_back(std::move(entry));
    while (!repeating.empty()) {
      for (State& head : Meet(std::exchange(repeating, {}))) {
        AppendStates(leaving, IsUnrolled(head) ? RunBody(std::move(head), repeating)
                                               : RunVersions(std::move(head)));
      }
    }
    return leaving;
  }

  void PrepareForIteration(State& state) {
    context_.locals.ForgetDeadValues(state.frame_state);
    context_.heap.AddMissingRoots(state.frame_state);
    ReconcileDeadLocalsOfLoop(context_, state);
    PrepareForLoop(context_, state);
  }

  // Captures a loop that is not unrolled, and returns the states that leave it.
  States RunVersions(State entry) {
    ir::Region* scope = entry.cursor->region;
    const double iterations_outside = iterations_;
    iterations_ *= LikelyIterations(context_, entry.frame());
    if (iterations_ >= tuning::kHotIterations && context_.policy.can_use_real_objects &&
        !std::exchange(context_.hints.is_hot, true) && context_.inputs.has_short_axes())
      throw core::Restart{};
    PrepareForIteration(entry);
    const bool has_generic_forms = HasGenericForms(context_, entry.frame());
    if (has_generic_forms) context_.heap.first_unexposed = context_.graph.operation_count();
    context_.heap.loops_without_generic_forms += has_generic_forms ? 0 : 1;
    const std::optional<int> reads_outside = context_.heap.reads_before_loops;
    context_.heap.reads_before_loops = reads_outside.value_or(context_.inputs.read_count());
    Versions versions;
    States leaving;
    Varying varies = AssignedRoots(entry);
    RunVersion(std::move(entry), std::move(varies), versions, leaving);
    context_.heap.loops_without_generic_forms -= has_generic_forms ? 0 : 1;
    context_.heap.reads_before_loops = reads_outside;
    iterations_ = iterations_outside;
    return Meet(std::move(leaving), scope);
  }

  struct Versions {
    std::list<LoopVersion> enclosing;
    int count = 0;
    int attempts = 1;  // How often the first version has been captured.
  };

  // Captures one version of a loop. An iteration that changes a type leads to another version,
  // which is nested in this one so that it can jump back here. If no path does jump back, this
  // version is just a peeled iteration.
  void RunVersion(State entry, Varying varies, Versions& versions, States& leaving) {
    ++versions.count;
    const int size_before = context_.graph.size();
    context_.Begin(versions.enclosing.emplace_back(context_, entry, varies).head());
    // Otherwise the loop would have the source line of the instruction that led to it.
    if (context_.path.state().frame().instruction().opcode == cpython::Opcode::kForNext)
      versions.enclosing.back().SetLocation(context_.builder.location());
    context_.deopt.Poll(CounterOfLoop());
    States repeating;
    AppendStates(leaving, RunBody(std::move(context_.End().front()), repeating));
    repeating = Meet(std::move(repeating));
    for (State& state : repeating) {
      PrepareForIteration(state);
      core::FrameState at_head = versions.enclosing.back().head().frame_state;
      ForgetDifferentClasses(context_, std::array{&state.frame_state, &at_head}, 1);
      // After the first version only virtual objects are widened. Changed inputs and constants get
      // a second version instead, which is enough for a loop that swaps two of them.
      Widen(context_, state, std::move(at_head),
            versions.enclosing.size() > 1 ? Widening::kAll : Widening::kVirtual);
    }
    const auto has_new_dead_case = [&](const State& state) {
      return HasNewDeadCase(versions.enclosing.back().head().frame(), state.frame());
    };
    if ((context_.graph.size() - size_before > tuning::kLargestPeeledLoop ||
         std::ranges::any_of(repeating, has_new_dead_case)) &&
        TryToDiscard(versions, entry, repeating, varies)) {
      context_.graph.ShrinkTo(size_before);
      versions = {.attempts = versions.attempts + 1};
      leaving.clear();
      return RunVersion(std::move(entry), std::move(varies), versions, leaving);
    }
    for (State& state : repeating) {
      Varying must_vary = AssignedRoots(state);
      const auto takes_it = [&](LoopVersion& version) {
        return version.TryToContinue(context_, state, must_vary);
      };
      if (std::ranges::any_of(std::views::reverse(versions.enclosing), takes_it)) continue;
      if (versions.count < MostVersions(state, tuning::kMostVersionsOfLoop)) {
        // The second version often keeps its types, so only later ones get tagged unions that cover
        // the types of the version before.
        if (versions.enclosing.size() > 1) versions.enclosing.back().WidenWithTags(context_, state);
        RunVersion(std::move(state), std::move(must_vary), versions, leaving);
      } else {
        Postpone(std::move(state), Reason::kTooManyLoopVersions);
      }
    }
    versions.enclosing.pop_back();
  }

  // The loops that the region starts inside count their iterations, so that tiering can time them.
  int CounterOfLoop() const {
    const std::vector<core::Frame>& frames = context_.path.state().frame_state.frames;
    const cpython::Bytecode& bytecode = frames[0].bytecode();
    const int head = frames[0].position;
    const bool counts = frames.size() == 1 && context_.entry.function == nullptr &&
                        !context_.policy.runs_on_device && bytecode.IsMainHead(head) &&
                        bytecode.IsInLoop(start_, head);
    return counts ? CounterOf(bytecode, head) : -1;
  }

  // Removes the first version from the graph, if `entry` can be widened to serve the later
  // iterations too. The caller then captures the loop again.
  bool TryToDiscard(Versions& versions, State& entry, States& repeating, Varying& varies) {
    const auto fits = [&](State& state) {
      Varying unused = AssignedRoots(state);
      return versions.enclosing.back().Fits(context_, state, unused);
    };
    const core::CapturePolicy policy = PolicyFor(context_.request, entry.frame_state);
    if (versions.count > 1 || versions.attempts == tuning::kMostAttemptsAtLoop ||
        !policy.can_use_real_objects || policy.needs_virtual_objects ||
        std::ranges::all_of(repeating, fits))
      return false;
    ir::Region* scope = entry.cursor->region;
    ir::Node* loop = scope->nodes.back();
    scope->nodes.pop_back();
    context_.heap.AddMissingRoots(entry.frame_state);
    std::vector<core::FrameState*> all = FrameStatesOf(repeating);
    all.push_back(&entry.frame_state);
    ForgetDifferentClasses(context_, all, all.size());
    for (const State& state : repeating)
      Widen(context_, entry, state.frame_state, Widening::kLikeOthers);
    varies = AssignedRoots(entry);
    if (WidenEntryForLaterIterations(context_, entry, repeating, varies)) return true;
    scope->Append(loop);
    return false;
  }

  // The roots that the loop at the state's position is likely to change.
  static Varying AssignedRoots(State& state) {
    core::Frame& frame = state.frame();
    const cpython::Bytecode& bytecode = frame.bytecode();
    std::vector<const AbstractValue**> assigned;
    for (int slot = 0; slot < cpython::LocalSlotCount(bytecode.code()); ++slot) {
      if (!bytecode.IsAssignedIn(frame.position, bytecode.LoopEnd(frame.position), slot)) continue;
      const AbstractValue*& value = frame.slots[slot];
      assigned.push_back(value->form == Form::kCell ? &state.frame_state.cells.at(value->cell)
                                                    : &value);
    }
    const auto add_unless_real = [&](const AbstractValue*& value) {
      if (value->form != Form::kObject) assigned.push_back(&value);
    };
    if (frame.instruction().opcode == cpython::Opcode::kForNext)
      add_unless_real(frame.slots.end()[-frame.instruction().argument]);
    if (frame.consumer != nullptr) add_unless_real(state.frame_state.frames.end()[-2].slots.back());
    for (const AbstractValue*& write : state.frame_state.writes) assigned.push_back(&write);
    std::vector<bool> varies;
    for (const AbstractValue** root : state.frame_state.Roots())
      varies.push_back(std::ranges::count(assigned, root) != 0);
    return {varies};
  }

  Context& context_;
  int size_before_ = context_.graph.size();  // That of the functions that have been captured.
  int start_ = 0;                            // The position at which the region starts.
  double iterations_ = 1;  // The product of the forecast iteration counts of the enclosing loops.
};

// Whether the slot has an instance that differs from one iteration or recursive call to the next.
// Making that an input would take a variant for each class, and for each class of its attributes.
bool IsVaryingInstance(const Context& context, const core::Frame& frame, PyObject* object,
                       int slot) {
  const cpython::Bytecode& bytecode = frame.bytecode();
  if (object == nullptr || !IsOrdinaryClass(Py_TYPE(object)) ||
      !context.policy.can_use_real_objects || !bytecode.IsLive(frame.position, slot))
    return false;
  const int end = bytecode.LoopEnd(frame.position);
  return end != kNoPosition ? bytecode.IsAssignedIn(frame.position, end, slot)
                            : frame.profile->is_recursive && context.request.has_other_variant;
}

State EntryState(Context& context, CodeProfile& profile, int position, const FrameView& view) {
  core::Frame frame = {&profile, context.inputs.Read({Source::Kind::kFunction}), position, {}};
  const int locals = cpython::LocalSlotCount(profile.bytecode.code());
  for (int slot = 0; slot < view.size(); ++slot) {
    if (slot >= locals) {
      frame.slots.push_back(ReadStackSlot(context, slot));
    } else if (position == 0 && view[slot] == nullptr) {
      // The slot is not an argument, so it is never bound on entry.
      frame.slots.push_back(context.values.Empty());
    } else if (IsVaryingInstance(context, frame, view[slot], slot)) {
      frame.slots.push_back(context.inputs.ReadUnchecked(slot));
    } else if (profile.bytecode.IsLive(position, slot)) {
      frame.slots.push_back(context.inputs.Read({Source::Kind::kSlot, -1, slot}));
    } else {
      frame.slots.push_back(context.values.Untouched());
    }
  }
  context.entry = {.root = &profile, .arguments = frame.slots};
  return {.frame_state = {.frames = {frame}},
          .cursor = context.path.NewCursor(context.builder.region())};
}

}  // namespace

int CounterOf(const cpython::Bytecode& bytecode, int head) {
  return static_cast<int>((bytecode.LoopsAround(head).size() - 1) %
                          runtime::IterationCounts().size());
}

bool IsKnown(PyObject* function) { return KnownFunctions().Find(function) != nullptr; }

core::CapturedRegion CaptureRegion(CodeProfile& profile, int position, const FrameView& frame,
                                   const core::CaptureRequest& request,
                                   core::ProfileFinder find_profile) {
  core::RetryHints hints = {request.hints != nullptr ? *request.hints : core::LastingHints()};
  const absl::Cleanup pass_on = [&] {
    if (request.hints != nullptr) *request.hints = hints;
  };
  hints.is_hot = request.is_hot && PolicyFor(request).can_use_real_objects;
  hints.keeps_containers_in_place = profile.has_aliased_containers;
  if (request.generic_forms != core::GenericForms::kNever &&
      PolicyFor(request).can_use_real_objects)
    hints.names_in_place.insert(profile.changed_names.begin(), profile.changed_names.end());
  if (const int head = profile.bytecode.LoopAround(position);
      request.origin == Origin::kSampled && head != kNoPosition)
    core::ExpectFrameReaders(profile, head, hints);
  for (int attempt = 0; attempt < tuning::kMostRestarts; ++attempt) {
    hints.is_outdated = false;
    const auto start = std::chrono::steady_clock::now();
    Context context(frame, request, hints, find_profile, IsKnown);
    try {
      Scheduler(context).RunRegion(EntryState(context, profile, position, frame));
      // NOLINTNEXTLINE(modernize-loop-convert): a function may add further ones to the list.
      for (size_t i = 0; i < context.functions.size(); ++i)
        Scheduler(context).RunFrame(BeginFunction(context, context.functions[i]));
    } catch (const core::Restart&) {
      continue;
    }
    hints.is_outdated |=
        context.policy.has_python_frame && context.locals.survey.UpdateHints(hints);
    if (hints.is_outdated) {
      // The next attempt takes at least three quarters as long, and is wasted unless it can end.
      const auto now = std::chrono::steady_clock::now();
      if (request.limits.has_value() && now + (now - start) * 3 / 4 > request.limits->deadline)
        throw core::OverLimit::kTime;
      continue;
    }
    context.builder.graph().is_hot = hints.is_hot;
    context.builder.graph().meets_non_finite = profile.meets_non_finite;
    core::CapturedRegion capture = context.Finish();
    capture.is_left_to_interpreter = profile.compares_numbers_by_identity;
    return capture;
  }
  throw std::runtime_error("capture keeps starting again");
}

}  // namespace stillframe::capture
