#include "frame_eval/capture/core/context.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "codegen/analysis/aliases.h"
#include "frame_eval/capture/core/snapshots.h"
#include "runtime/call_context.h"

namespace stillframe::capture::core {
namespace {

// Each can double the code of one instruction.
constexpr size_t kMostDecisions = 4;

// What the interpreter takes, in nanoseconds: for any instruction, for an operator, and for each
// step of an operation of NumPy's.
constexpr int64_t kTimeOfInstruction = 4;
constexpr int64_t kTimeOfArithmetic = 12;
constexpr int64_t kTimeOfNumpy = 150;

// What an operation takes beyond the work itself, which the interpreter would have too.
int64_t CostOf(const Operation& operation) {
  using enum Operation::Kind;
  constexpr int64_t kOfObjectMade = 40;
  const int64_t made = std::ranges::count_if(
      operation.operands.deopt_values,
      [](const DeoptValue& deopt_value) { return deopt_value.form > Form::kPythonScalar; });
  if (operation.draw != nullptr) return -kTimeOfNumpy;
  if (operation.kind == kCall || operation.kind == kLibraryCall || operation.kind == kRecurse)
    return 90 + (kOfObjectMade * made);
  return (operation.kind == kSetEntry   ? 80
          : operation.kind == kGetEntry ? 45
                                        : 15) +
         (kOfObjectMade * made);
}

bool SavesNothing(const Frame& frame) {
  return frame.consumer != nullptr && frame.consumer->saves_nothing;
}

void AddArrays(const AbstractValue* value, absl::flat_hash_set<const ir::Value*>& arrays) {
  if (value->is_array()) arrays.insert(RootOf(value->ir_value));
  for (const AbstractValue* item : value->items) AddArrays(item, arrays);
}

absl::flat_hash_set<const ir::Value*> LiveArrays(FrameState frame_state, LocalsPolicy& locals) {
  locals.ForgetDeadValues(frame_state);
  absl::flat_hash_set<const ir::Value*> arrays;
  for (const AbstractValue** root : frame_state.Roots()) AddArrays(*root, arrays);
  return arrays;
}

bool LeadsTo(const AbstractValue* operand, const ir::Value* array) {
  const ir::Value* value = operand->is_array() ? RootOf(operand->ir_value) : nullptr;
  const bool may_be_any =
      value != nullptr && value->node != nullptr && value->node->op == ir::Op::kBlock;
  return value == array || may_be_any ||
         std::ranges::any_of(operand->items,
                             [array](const AbstractValue* item) { return LeadsTo(item, array); });
}

// In instructions; see `Context::size`.
constexpr int kSizeOfCall = 10;

}  // namespace

void Unsupported(const std::string& what, const std::string& remedy) {
  throw Bailout{ir::ExitKind::kUnsupported, what + " cannot be compiled", remedy};
}

void Fails(const std::string& reason) { throw Bailout{ir::ExitKind::kError, reason}; }

void RefuseGradient(const std::string& reason, const std::string& remedy) {
  throw Bailout{ir::ExitKind::kError, reason, remedy, /*refuses_gradient=*/true};
}

void UnsupportedOn(const std::string& what, const AbstractValue* operand) {
  if (TypeOf(operand) == &PyLong_Type && !operand->is_numeric())
    Fails("an int needs more than 64 bits");
  Unsupported(absl::StrCat(what, " ", Describe(operand)));
}

Context::Context(const FrameView& frame, RetryHints& hints, ProfileFinder find_profile,
                 InputReader::KnownTest is_known)
    : capture_{std::make_unique<ir::Graph>()},
      builder(capture_.graph.get()),
      values(builder),
      hints(hints),
      locals(hints, values),
      inputs(frame, builder, values, hints, is_known),
      objects(*this, values),
      find_profile(find_profile) {}

void Context::Begin(State state) {
  if (state.deopt_point == nullptr) {
    locals.ForgetDeadValues(state.frame_state);
    // Even in a transaction it is a new one, since nothing may be fused across it.
    const DeoptPoint* start = state.transaction.get();
    state.deopt_point =
        std::make_shared<DeoptPoint>(start != nullptr ? DeoptPoint{start->frame_state, start->time}
                                                      : DeoptPoint{state.frame_state, Now()});
  }
  before_ = state;
  state_ = std::move(state);
  state_.decisions.clear();
  state_.results_of_changes.clear();
  state_.jumped_back = false;
  state_.saved_time += kTimeOfInstruction;
  decided_.clear();
  changes_.clear();
  replacements_.clear();
  feedback_slot_count_ = 0;
  ++size_;
  builder.SetRegion(state_.cursor->region);
  Locate(UsersFrame());
}

const Frame& Context::UsersFrame() const {
  return *std::ranges::find_if(std::views::reverse(before_.frame_state.frames),
                               [](const Frame& any) { return !any.profile->is_prelude; });
}

int Context::NewFeedbackSlot() {
  constexpr int kFeedbackSlotsPerPosition = 1000;
  const Frame& frame = before_.frame();
  return feedback_slot_count_++ +
         (frame.profile->is_prelude ? (frame.position + 1) * kFeedbackSlotsPerPosition : 0);
}

void Context::Locate(const Frame& users) {
  const int line = users.instruction().line;
  const bool fastmath = before_.frame_state.IsUnderFastmath();
  const auto [entry, added] = locations_.try_emplace(std::tuple(users.profile, line, fastmath));
  if (added) {
    const PyCodeObject* code = users.bytecode().code();
    entry->second = capture_.graph->Locate(
        {ToString(code->co_filename), ToString(code->co_qualname), line, {}, fastmath});
    capture_.location_functions.resize(capture_.graph->locations.size(),
                                       users.globals_owner()->input);
  }
  builder.SetLocation(entry->second);
}

void Context::LocateInLibrary(PyRef call) {
  if (!call) return;
  std::vector<ir::SourceLocation>& locations = capture_.graph->locations;
  locations.push_back(locations[builder.location()]);
  capture_.location_functions.push_back(UsersFrame().globals_owner()->input);
  builder.SetLocation(static_cast<int>(locations.size()) - 1);
  capture_.library_locations.Add(builder.location(), std::move(call));
}

States Context::End() {
  state_.frame_state.Replace(replacements_, values);
  forks_.push_back(std::move(state_));
  return std::exchange(forks_, {});
}

void Context::BailOutInFrame(size_t depth, const Bailout& bailout) {
  const Frame& frame = before_.frame_state.frames[depth];
  hints.bailouts.insert({{frame.profile, frame.position}, bailout});
  throw Restart{};
}

void Context::BailOutOfTransaction(const Bailout& bailout) {
  if (before_.frame_state.IsInGradient())
    RefuseGradient(
        "a function that is differentiated cannot draw random numbers, change an object from "
        "outside, or call a library that may write to its arguments",
        "Do that before or after it.");
  const std::vector<Frame>& frames = before_.frame_state.frames;
  const auto generator =
      std::ranges::find_if(frames, [](const Frame& frame) { return frame.consumer != nullptr; });
  BailOutInFrame(
      generator - frames.begin() - 1,
      {ir::ExitKind::kUnsupported,
       "between the items of a generator or of `map`, `zip` and the like, " + bailout.reason,
       bailout.remedy});
}

void Context::RequireNoChange(const std::string& reason) {
  if (!HasChangedObjects() || before_.transaction != nullptr) return;
  BailOutInFrame(before_.frame_state.frames.size() - 1,
                 {ir::ExitKind::kUnsupported, "after an object has changed, " + reason});
}

States Context::Abandon(const Bailout& bailout) {
  RequireNoChange(bailout.reason);
  locals.survey.NoteExit(before_.frame_state, bailout);
  const std::vector<Frame>& frames = before_.frame_state.frames;
  ir::Exit* exit = nullptr;
  if (bailout.place.has_value()) {
    builder.SetLocation(capture_.graph->Locate(*bailout.place));
    capture_.location_functions.resize(capture_.graph->locations.size(),
                                       UsersFrame().globals_owner()->input);
  }
  const auto is_users = [](const Frame& frame) {
    return frame.profile->package.empty() && !frame.profile->is_library &&
           !frame.profile->is_prelude;
  };
  if (const auto own = std::ranges::find_if(std::views::reverse(frames), is_users);
      before_.frame_state.IsInGradient() && !bailout.place.has_value() && own != frames.rend())
    Locate(*own);
  // Going back is free, but what was computed would be computed again. An error can afford that.
  if (bailout.kind == ir::ExitKind::kError || bailout.kind == ir::ExitKind::kHost) {
    exit = RollBack(bailout);
  } else if (before_.frame().bytecode().AlwaysRaises(before_.frame().position)) {
    exit = RollBack({ir::ExitKind::kError, "an exception is raised"});
  } else if (before_.frame_state.IsInGradient()) {
    exit =
        RollBack({ir::ExitKind::kError, bailout.reason, bailout.remedy, /*refuses_gradient=*/true});
  } else {
    const size_t own = hints.exports.has_value() ? 1 : 0;
    for (size_t depth = own + 1;
         bailout.kind == ir::ExitKind::kUnsupported && depth < frames.size(); ++depth) {
      if (frames[depth].is_decorated) break;
      if (!frames[depth].profile->IsForeignTo(*frames[own].profile)) continue;
      BailOutInFrame(depth - 1,
                     {bailout.kind,
                      "a call of `" + ToString(frames[depth].bytecode().code()->co_name) +
                          "` cannot be compiled",
                      "Make the call outside the function."});
    }
    if (before_.transaction != nullptr) BailOutOfTransaction(bailout);
    locals.ForgetDeadValues(before_.frame_state);
    exit = NewExit(bailout, NewSnapshot(before_.frame_state, nullptr));
  }
  builder.Append(ir::Op::kExit, {})->exit = exit;
  return std::exchange(forks_, {});
}

Capture Context::Finish() {
  capture_.inputs = inputs.TakePlan();
  capture_.exported = std::move(inputs.exported);
  return std::move(capture_);
}

const AbstractValue* Context::PopAsItIs() {
  const AbstractValue* top = frame().slots.back();
  frame().slots.pop_back();
  return top;
}

const AbstractValue* Context::Latest(const AbstractValue* value) const {
  for (auto next = replacements_.find(value); next != replacements_.end();
       next = replacements_.find(value))
    value = next->second;
  return value;
}

AbstractValues Context::Pop(int count) {
  AbstractValues popped(count);
  for (const AbstractValue*& value : std::views::reverse(popped)) value = Pop();
  return popped;
}

const AbstractValue* Context::ResolveIfMaybeEmpty(const AbstractValue* value) {
  return value->form == Form::kUnion && value->items[0]->form == Form::kEmpty ? Resolve(value)
                                                                              : value;
}

const AbstractValue* Context::Resolve(const AbstractValue* value) {
  value = objects.Open(value);
  if (value->form != Form::kUnion) return value;
  RequireDecisions();
  size_t index = 0;
  while (index + 1 < value->items.size() &&
         !Decide(builder.Equal(value->ir_value, builder.Int(index))))
    ++index;
  Replace(value, value->items[index]);
  return value->items[index];
}

bool Context::CanDecide() const { return decided_.size() < kMostDecisions; }

void Context::RequireDecisions() const {
  if (!CanDecide())
    throw Bailout{ir::ExitKind::kContinue, "many values here can have several types"};
}

ir::Snapshot* Context::NewSnapshot(const FrameState& frame_state, const AbstractValue* result) {
  PlannedSnapshot planned = PlanSnapshot(frame_state, heap_variables, result);
  size_ += static_cast<int>(planned.values.size());
  capture_.snapshots.push_back(std::move(planned.plan));
  return capture_.graph->NewSnapshot(std::move(planned.values));
}

ir::Exit* Context::NewExit(const Bailout& bailout, ir::Snapshot* snapshot) {
  capture_.exits.push_back({bailout.remedy, UsersFrame().profile, UsersFrame().position, -1,
                            before_.saved_time, bailout.refuses_gradient});
  return capture_.graph->NewExit(bailout.kind, bailout.reason, snapshot, builder.location());
}

ir::Exit* Context::RollBack(const Bailout& bailout) {
  DeoptPoint& deopt_point = *before_.deopt_point;
  if (deopt_point.snapshot == nullptr)
    deopt_point.snapshot = NewSnapshot(deopt_point.frame_state, nullptr);
  return NewExit(bailout, deopt_point.snapshot);
}

ir::Exit* Context::NewExitOfTransaction(ir::ExitKind kind, const std::string& reason) {
  return NewExit({kind, reason}, NewSnapshot(before_.transaction->frame_state, nullptr));
}

void Context::Check(ir::Value* condition, const std::string& reason) {
  if (condition->Is(0)) Fails(reason);
  if (builder.IsKnown(condition)) return;
  RequireNoChange(reason);
  builder.Check(condition, RollBack({ir::ExitKind::kError, reason}));
}

bool Context::Speculate(ir::Value* condition, const std::string& reason) {
  if (builder.IsKnown(condition)) return true;
  if (condition->Is(0) || HasGuessedWrongHere() || HasChangedObjects()) return false;
  builder.Check(condition, RollBack({ir::ExitKind::kSpeculation, reason}));
  return true;
}

bool Context::Decide(ir::Value* condition) {
  if (condition->is_constant()) return condition->Is(1);
  if (decided_.size() < before_.decisions.size()) {
    decided_.push_back(before_.decisions[decided_.size()]);
    return decided_.back();
  }
  ir::Node* branch = builder.Append(ir::Op::kIf, {condition});
  state_.cursor = NewCursor(capture_.graph->NewRegion(branch));
  State& other = forks_.emplace_back(before_);
  other.cursor = NewCursor(capture_.graph->NewRegion(branch));
  other.decisions = decided_;
  other.decisions.push_back(false);
  other.results_of_changes = changes_;
  decided_.push_back(true);
  builder.SetRegion(state_.cursor->region);
  return true;
}

int Context::AddOperation(Operation operation) {
  size_ += kSizeOfCall;
  if (SavesNothing(state_.frame())) state_.saved_time = 0;
  operation.saving = std::exchange(state_.saved_time, 0);
  operation.cost = CostOf(operation);
  capture_.operations.push_back(std::move(operation));
  return state_.last_operation = static_cast<int>(capture_.operations.size()) - 1;
}

void Context::CreditRestOfIteration(const State& state) {
  if (state.last_operation >= 0 && !SavesNothing(state.frame()))
    capture_.operations[state.last_operation].saving += state.saved_time;
}

ir::Exit* Context::OperationExit(int feedback_slot) {
  ir::Exit* exit = RollBack(
      {ir::ExitKind::kHost, "an operation on an object raises, or needs the object's own code"});
  capture_.exits.back().feedback_slot = feedback_slot;
  return exit;
}

ir::Exit* Context::ExitBeforeInstruction() {
  if (before_.transaction != nullptr) return OperationExit();
  FrameState frame_state = before_.frame_state;
  locals.ForgetDeadValues(frame_state);
  return NewExit({ir::ExitKind::kHost, "an iterator raises"}, NewSnapshot(frame_state, nullptr));
}

ir::Exit* Context::ExitInCall(int feedback_slot) {
  FrameState frame_state = state_.frame_state;
  frame_state.Replace(replacements_, values);
  locals.ForgetDeadValues(frame_state);
  ir::Exit* exit =
      NewExit({ir::ExitKind::kHost, "a call raises or leaves"}, NewSnapshot(frame_state, nullptr));
  capture_.exits.back().feedback_slot = feedback_slot;
  return exit;
}

// Nobody sees a change to what a transaction has made, if it goes back.
const AbstractValue* Context::ChangeOnce(const AbstractValue* target,
                                         absl::FunctionRef<const AbstractValue*()> change) {
  if (state_.transaction == nullptr || target->born < state_.transaction->time) NoteWrite();
  const AbstractValues& earlier = before_.results_of_changes;
  return changes_.emplace_back(changes_.size() < earlier.size() ? earlier[changes_.size()]
                                                                : change());
}

void Context::NoteWrite() {
  if (state_.transaction != nullptr) {
    BailOutOfTransaction({ir::ExitKind::kUnsupported,
                          "a change to an array, an object or an older iterator cannot be compiled",
                          "Write it as a loop."});
  }
  state_.deopt_point = nullptr;
}

void Context::NoteWriteToArray() {
  if (!state_.frame_state.IsInGradient()) NoteWrite();
  state_.deopt_point = nullptr;
}

void Context::RenewDeoptPoint() {
  NoteWrite();
  MoveDeoptPointHere();
}

// What a signal handler raises in a transaction is raised at its checkpoint.
void Context::PrepareForTransaction() {
  if (state_.transaction != nullptr || HasChangedObjects()) return;
  const FrameState& then = before_.deopt_point->frame_state;
  const auto is_alike = [](const Frame& first, const Frame& second) {
    return first.profile == second.profile &&
           first.instruction().handler == second.instruction().handler;
  };
  if (!std::ranges::equal(then.frames, before_.frame_state.frames, is_alike) ||
      then.writes != before_.frame_state.writes)
    MoveDeoptPointHere();
}

void Context::MoveDeoptPointHere() {
  FrameState frame_state = before_.frame_state;
  locals.ForgetDeadValues(frame_state);
  before_.deopt_point = state_.deopt_point =
      std::make_shared<DeoptPoint>(DeoptPoint{frame_state, Now()});
}

bool Context::IsTemporary(const ir::Value* array) {
  const ir::Node* node = array->node;
  if (node == nullptr || node->exit == nullptr || node->op == ir::Op::kHost ||
      node->exit->snapshot != before_.deopt_point->snapshot)
    return false;
  return std::ranges::none_of(state_.frame_state.Roots(), [array](const AbstractValue** root) {
    return LeadsTo(*root, array);
  });
}

bool Context::IsAboutToDie(const ir::Value* array) {
  const ir::Exit* exit = array->node->exit;
  return exit != nullptr && exit->snapshot == before_.deopt_point->snapshot &&
         !LiveArrays(state_.frame_state, locals).contains(array);
}

// The checkpoint keeps its arrays alive, so `a = a[m]; b = b[m]` would hold all four at once. A new
// one lets them go, and is free if all that it adds is in memory anyway.
void Context::NoteUnbound(const AbstractValue* value) {
  if (!value->is_array() || state_.deopt_point == nullptr || state_.transaction != nullptr) return;
  const ir::Value* array = RootOf(value->ir_value);
  if (array->region == capture_.graph->body()) return;  // An input, which the frame keeps.
  const auto held = LiveArrays(state_.deopt_point->frame_state, locals);
  if (!held.contains(array)) return;
  const auto live = LiveArrays(state_.frame_state, locals);
  const auto is_stored = [&](const ir::Value* any) {
    return held.contains(any) || any->node == nullptr || !any->node->IsMap();
  };
  if (!live.contains(array) && std::ranges::all_of(live, is_stored)) state_.deopt_point = nullptr;
}

void Context::NoteArithmetic() {
  capture_.has_arithmetic = true;
  state_.saved_time += kTimeOfArithmetic;
}

void Context::BeginTransaction() {
  PrepareForTransaction();
  if (state_.transaction == nullptr) state_.transaction = before_.deopt_point;
}

void Context::EndTransaction() {
  const auto is_consumed = [](const Frame& frame) { return frame.consumer != nullptr; };
  if (std::ranges::count_if(state_.frame_state.frames, is_consumed) == 1 &&
      !state_.frame_state.IsInGradient())
    state_.transaction = nullptr;
}

ir::Exit* Context::FailureExit() {
  state_.saved_time += kTimeOfNumpy;
  size_ += kSizeOfCall;
  ir::Exit*& exit = before_.deopt_point->failure;
  const std::vector<ir::SourceLocation>& locations = capture_.graph->locations;
  if (exit == nullptr || locations[exit->location] != locations[builder.location()]) {
    exit = RollBack({ir::ExitKind::kError,
                     "NumPy has to do an operation itself: an arithmetic error, an overlapping "
                     "copy, or too little memory"});
  }
  return exit;
}

void Context::Report(ir::Op op, const ir::Values& operands, int64_t attribute,
                     const std::string& name, uint32_t errors) {
  if (op == ir::Op::kReportIf && operands[0]->Is(0)) return;
  ir::Node* report = builder.Append(op, operands);
  report->attributes = {attribute};
  report->exit = FailureExit();
  std::vector<ir::ErrorSite>& sites = capture_.graph->error_sites;
  report->site = static_cast<int>(sites.size());
  sites.push_back({{{name, errors, builder.location()}}, report->exit->snapshot->id});
}

bool Context::SpeculateOnErrorPolicy() {
  if (hints.exports.has_value()) return true;
  if (HasGuessedWrongHere()) return false;
  Report(ir::Op::kReportIf, {builder.Bool(true)}, kForeseen | kAllFpErrors, "", 0);
  builder.region()->nodes.back()->exit =
      RollBack({ir::ExitKind::kSpeculation, "an arithmetic error would raise"});
  return true;
}

void Context::Poll() {
  const bool keeps_work = state_.transaction == nullptr;
  ir::Node* poll = builder.Append(ir::Op::kPoll, {});
  if (keeps_work && !HasGuessedWrongHere()) poll->attributes = {1};
  poll->exit = RollBack({keeps_work ? ir::ExitKind::kPoll : ir::ExitKind::kError,
                         keeps_work ? "" : "a generator expression or a gradient is interrupted"});
  // Work counts as a gain. What is left of it still brings the next poll.
  if (SavesNothing(state_.frame()) && !NeedsVirtualObjects())
    builder.Append(ir::Op::kConsumeFuel, {builder.Int(-runtime::kWorkOfIteration * 9 / 10)});
}

void Context::Return(const AbstractValue* result) {
  if (first_result == nullptr) first_result = result;
  ir::Exit* exit = NewExit({ir::ExitKind::kReturn, ""}, NewSnapshot(state_.frame_state, result));
  builder.Append(ir::Op::kExit, {})->exit = exit;
  state_.cursor = nullptr;
}

void Context::ReturnTree(const AbstractValues& leaves, std::string tree) {
  Return(values.Tuple(leaves));
  capture_.exits.back().tree = std::move(tree);
}

int64_t Context::StaticInt(const AbstractValue* value, const std::string& what) {
  if (!value->is_scalar() || IsInexact(value->dtype())) UnsupportedOn(what + " given as", value);
  const ir::Value* constant = inputs.Specialize(value->ir_value);
  if (constant == nullptr) {
    Unsupported(what + " that changes as the function runs",
                "Use a constant, an argument or a global for it.");
  }
  if (constant->range.low > INT64_MAX) Fails(what + " is too large");
  return constant->bits;
}

Cursor* Context::NewCursor(ir::Region* region) {
  return cursor_at_[region] = &cursors_.emplace_back(Cursor{region});
}

ir::Builder::Join Context::JoinCursors(const States& states, ir::Region* scope) {
  std::vector<ir::Region*> regions;
  for (const State& state : states) regions.push_back(state.cursor->region);
  ir::Builder::Join join = builder.JoinRegions(regions, scope);
  if (const auto moved = cursor_at_.extract(builder.region())) {
    moved.mapped()->region = join.block->regions[0];
    cursor_at_[join.block->regions[0]] = moved.mapped();
  }
  return join;
}

}  // namespace stillframe::capture::core
