#include "frame_eval/capture/core/context.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "codegen/analysis/aliases.h"
#include "frame_eval/capture/core/snapshots.h"
#include "runtime/call_context.h"

namespace stillframe::trace {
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
  const int64_t made = std::ranges::count_if(operation.operands.recipes, [](const Recipe& recipe) {
    return recipe.form > Form::kPythonScalar;
  });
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

void AddArrays(const Term* term, absl::flat_hash_set<const ir::Value*>& arrays) {
  if (term->is_array()) arrays.insert(RootOf(term->value));
  for (const Term* item : term->items) AddArrays(item, arrays);
}

absl::flat_hash_set<const ir::Value*> LiveArrays(Machine machine, LocalsPolicy& locals) {
  locals.ForgetDeadValues(machine);
  absl::flat_hash_set<const ir::Value*> arrays;
  for (const Term** root : machine.Roots()) AddArrays(*root, arrays);
  return arrays;
}

bool LeadsTo(const Term* term, const ir::Value* array) {
  const ir::Value* value = term->is_array() ? RootOf(term->value) : nullptr;
  const bool may_be_any =
      value != nullptr && value->node != nullptr && value->node->op == ir::Op::kBlock;
  return value == array || may_be_any ||
         std::ranges::any_of(term->items,
                             [array](const Term* item) { return LeadsTo(item, array); });
}

// In instructions; see `Tracer::size`.
constexpr int kSizeOfCall = 10;

}  // namespace

void Unsupported(const std::string& what, const std::string& remedy) {
  throw Stop{ir::ExitKind::kUnsupported, what + " cannot be compiled", remedy};
}

void Fails(const std::string& reason) { throw Stop{ir::ExitKind::kError, reason}; }

void RefuseGradient(const std::string& reason, const std::string& remedy) {
  throw Stop{ir::ExitKind::kError, reason, remedy, /*refuses_gradient=*/true};
}

void UnsupportedOn(const std::string& what, const Term* operand) {
  if (TypeOf(operand) == &PyLong_Type && !operand->is_numeric())
    Fails("an int needs more than 64 bits");
  Unsupported(absl::StrCat(what, " ", Describe(operand)));
}

Tracer::Tracer(const FrameView& frame, Lessons& lessons, ProfileFinder find_profile,
               InputReader::KnownTest is_known)
    : capture_{std::make_unique<ir::Graph>()},
      builder(capture_.graph.get()),
      terms(builder),
      lessons(lessons),
      locals(lessons, terms),
      inputs(frame, builder, terms, lessons, is_known),
      objects(*this, terms),
      find_profile(find_profile) {}

void Tracer::Begin(State state) {
  if (state.checkpoint == nullptr) {
    locals.ForgetDeadValues(state.machine);
    // Even in a transaction it is a new one, since nothing may be fused across it.
    const Checkpoint* start = state.transaction.get();
    state.checkpoint =
        std::make_shared<Checkpoint>(start != nullptr ? Checkpoint{start->machine, start->time}
                                                      : Checkpoint{state.machine, Now()});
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
  site_count_ = 0;
  ++size_;
  builder.SetRegion(state_.cursor->region);
  Locate(UsersFrame());
}

const Frame& Tracer::UsersFrame() const {
  return *std::ranges::find_if(std::views::reverse(before_.machine.frames),
                               [](const Frame& any) { return !any.profile->is_prelude; });
}

int Tracer::NewSite() {
  constexpr int kSitesPerPosition = 1000;
  const Frame& frame = before_.frame();
  return site_count_++ + (frame.profile->is_prelude ? (frame.position + 1) * kSitesPerPosition : 0);
}

void Tracer::Locate(const Frame& users) {
  const int line = users.instruction().line;
  const bool fastmath = before_.machine.IsUnderFastmath();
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

void Tracer::LocateInLibrary(PyRef call) {
  if (!call) return;
  std::vector<ir::SourceLocation>& locations = capture_.graph->locations;
  locations.push_back(locations[builder.location()]);
  capture_.location_functions.push_back(UsersFrame().globals_owner()->input);
  builder.SetLocation(static_cast<int>(locations.size()) - 1);
  capture_.library_locations.Add(builder.location(), std::move(call));
}

States Tracer::End() {
  state_.machine.Replace(replacements_, terms);
  forks_.push_back(std::move(state_));
  return std::exchange(forks_, {});
}

void Tracer::StopInFrame(size_t depth, const Stop& stop) {
  const Frame& frame = before_.machine.frames[depth];
  lessons.stops.insert({{frame.profile, frame.position}, stop});
  throw Restart{};
}

void Tracer::StopTransaction(const Stop& stop) {
  if (before_.machine.IsInGradient())
    RefuseGradient(
        "a function that is differentiated cannot draw random numbers, change an object from "
        "outside, or call a library that may write to its arguments",
        "Do that before or after it.");
  const std::vector<Frame>& frames = before_.machine.frames;
  const auto generator =
      std::ranges::find_if(frames, [](const Frame& frame) { return frame.consumer != nullptr; });
  StopInFrame(generator - frames.begin() - 1,
              {ir::ExitKind::kUnsupported,
               "between the items of a generator or of `map`, `zip` and the like, " + stop.reason,
               stop.remedy});
}

void Tracer::RequireNoChange(const std::string& reason) {
  if (!HasChangedObjects() || before_.transaction != nullptr) return;
  StopInFrame(before_.machine.frames.size() - 1,
              {ir::ExitKind::kUnsupported, "after an object has changed, " + reason});
}

States Tracer::Abandon(const Stop& stop) {
  RequireNoChange(stop.reason);
  locals.survey.NoteExit(before_.machine, stop);
  const std::vector<Frame>& frames = before_.machine.frames;
  ir::Exit* exit = nullptr;
  if (stop.place.has_value()) {
    builder.SetLocation(capture_.graph->Locate(*stop.place));
    capture_.location_functions.resize(capture_.graph->locations.size(),
                                       UsersFrame().globals_owner()->input);
  }
  const auto is_users = [](const Frame& frame) {
    return frame.profile->package.empty() && !frame.profile->is_library &&
           !frame.profile->is_prelude;
  };
  if (const auto own = std::ranges::find_if(std::views::reverse(frames), is_users);
      before_.machine.IsInGradient() && !stop.place.has_value() && own != frames.rend())
    Locate(*own);
  // Going back is free, but what was computed would be computed again. An error can afford that.
  if (stop.kind == ir::ExitKind::kError || stop.kind == ir::ExitKind::kHost) {
    exit = RollBack(stop);
  } else if (before_.frame().bytecode().AlwaysRaises(before_.frame().position)) {
    exit = RollBack({ir::ExitKind::kError, "an exception is raised"});
  } else if (before_.machine.IsInGradient()) {
    exit = RollBack({ir::ExitKind::kError, stop.reason, stop.remedy, /*refuses_gradient=*/true});
  } else {
    const size_t own = lessons.exports.has_value() ? 1 : 0;
    for (size_t depth = own + 1; stop.kind == ir::ExitKind::kUnsupported && depth < frames.size();
         ++depth) {
      if (frames[depth].is_decorated) break;
      if (!frames[depth].profile->IsForeignTo(*frames[own].profile)) continue;
      StopInFrame(depth - 1, {stop.kind,
                              "a call of `" + ToString(frames[depth].bytecode().code()->co_name) +
                                  "` cannot be compiled",
                              "Make the call outside the function."});
    }
    if (before_.transaction != nullptr) StopTransaction(stop);
    locals.ForgetDeadValues(before_.machine);
    exit = NewExit(stop, NewSnapshot(before_.machine, nullptr));
  }
  builder.Append(ir::Op::kExit, {})->exit = exit;
  return std::exchange(forks_, {});
}

Capture Tracer::Finish() {
  capture_.inputs = inputs.TakePlan();
  capture_.exported = std::move(inputs.exported);
  return std::move(capture_);
}

const Term* Tracer::PopAsItIs() {
  const Term* top = frame().slots.back();
  frame().slots.pop_back();
  return top;
}

const Term* Tracer::Latest(const Term* term) const {
  for (auto next = replacements_.find(term); next != replacements_.end();
       next = replacements_.find(term))
    term = next->second;
  return term;
}

Terms Tracer::Pop(int count) {
  Terms popped(count);
  for (const Term*& term : std::views::reverse(popped)) term = Pop();
  return popped;
}

const Term* Tracer::SettleIfEmpty(const Term* term) {
  return term->form == Form::kEither && term->items[0]->form == Form::kEmpty ? Settle(term) : term;
}

const Term* Tracer::Settle(const Term* term) {
  term = objects.Open(term);
  if (term->form != Form::kEither) return term;
  RequireDecisions();
  size_t index = 0;
  while (index + 1 < term->items.size() && !Decide(builder.Equal(term->value, builder.Int(index))))
    ++index;
  Replace(term, term->items[index]);
  return term->items[index];
}

bool Tracer::CanDecide() const { return decided_.size() < kMostDecisions; }

void Tracer::RequireDecisions() const {
  if (!CanDecide()) throw Stop{ir::ExitKind::kContinue, "many values here can have several types"};
}

ir::Snapshot* Tracer::NewSnapshot(const Machine& machine, const Term* result) {
  PlannedSnapshot planned = PlanSnapshot(machine, heap_variables, result);
  size_ += static_cast<int>(planned.values.size());
  capture_.snapshots.push_back(std::move(planned.plan));
  return capture_.graph->NewSnapshot(std::move(planned.values));
}

ir::Exit* Tracer::NewExit(const Stop& stop, ir::Snapshot* snapshot) {
  capture_.exits.push_back({stop.remedy, UsersFrame().profile, UsersFrame().position, -1,
                            before_.saved_time, stop.refuses_gradient});
  return capture_.graph->NewExit(stop.kind, stop.reason, snapshot, builder.location());
}

ir::Exit* Tracer::RollBack(const Stop& stop) {
  Checkpoint& checkpoint = *before_.checkpoint;
  if (checkpoint.snapshot == nullptr)
    checkpoint.snapshot = NewSnapshot(checkpoint.machine, nullptr);
  return NewExit(stop, checkpoint.snapshot);
}

ir::Exit* Tracer::NewExitOfTransaction(ir::ExitKind kind, const std::string& reason) {
  return NewExit({kind, reason}, NewSnapshot(before_.transaction->machine, nullptr));
}

void Tracer::Check(ir::Value* condition, const std::string& reason) {
  if (condition->Is(0)) Fails(reason);
  if (builder.IsKnown(condition)) return;
  RequireNoChange(reason);
  builder.Check(condition, RollBack({ir::ExitKind::kError, reason}));
}

bool Tracer::Speculate(ir::Value* condition, const std::string& reason) {
  if (builder.IsKnown(condition)) return true;
  if (condition->Is(0) || HasGuessedWrongHere() || HasChangedObjects()) return false;
  builder.Check(condition, RollBack({ir::ExitKind::kSpeculation, reason}));
  return true;
}

bool Tracer::Decide(ir::Value* condition) {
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

int Tracer::AddOperation(Operation operation) {
  size_ += kSizeOfCall;
  if (SavesNothing(state_.frame())) state_.saved_time = 0;
  operation.saving = std::exchange(state_.saved_time, 0);
  operation.cost = CostOf(operation);
  capture_.operations.push_back(std::move(operation));
  return state_.last_operation = static_cast<int>(capture_.operations.size()) - 1;
}

void Tracer::CreditRestOfTrip(const State& state) {
  if (state.last_operation >= 0 && !SavesNothing(state.frame()))
    capture_.operations[state.last_operation].saving += state.saved_time;
}

ir::Exit* Tracer::OperationExit(int site) {
  ir::Exit* exit = RollBack(
      {ir::ExitKind::kHost, "an operation on an object raises, or needs the object's own code"});
  capture_.exits.back().site = site;
  return exit;
}

ir::Exit* Tracer::ExitBeforeInstruction() {
  if (before_.transaction != nullptr) return OperationExit();
  Machine machine = before_.machine;
  locals.ForgetDeadValues(machine);
  return NewExit({ir::ExitKind::kHost, "an iterator raises"}, NewSnapshot(machine, nullptr));
}

ir::Exit* Tracer::ExitInCall(int site) {
  Machine machine = state_.machine;
  machine.Replace(replacements_, terms);
  locals.ForgetDeadValues(machine);
  ir::Exit* exit =
      NewExit({ir::ExitKind::kHost, "a call raises or leaves"}, NewSnapshot(machine, nullptr));
  capture_.exits.back().site = site;
  return exit;
}

// Nobody sees a change to what a transaction has made, if it goes back.
const Term* Tracer::ChangeOnce(const Term* target, absl::FunctionRef<const Term*()> change) {
  if (state_.transaction == nullptr || target->born < state_.transaction->time) NoteWrite();
  const Terms& earlier = before_.results_of_changes;
  return changes_.emplace_back(changes_.size() < earlier.size() ? earlier[changes_.size()]
                                                                : change());
}

void Tracer::NoteWrite() {
  if (state_.transaction != nullptr) {
    StopTransaction({ir::ExitKind::kUnsupported,
                     "a change to an array, an object or an older iterator cannot be compiled",
                     "Write it as a loop."});
  }
  state_.checkpoint = nullptr;
}

void Tracer::NoteWriteToArray() {
  if (!state_.machine.IsInGradient()) NoteWrite();
  state_.checkpoint = nullptr;
}

void Tracer::RenewCheckpoint() {
  NoteWrite();
  MoveCheckpointHere();
}

// What a signal handler raises in a transaction is raised at its checkpoint.
void Tracer::PrepareForTransaction() {
  if (state_.transaction != nullptr || HasChangedObjects()) return;
  const Machine& then = before_.checkpoint->machine;
  const auto is_alike = [](const Frame& first, const Frame& second) {
    return first.profile == second.profile &&
           first.instruction().handler == second.instruction().handler;
  };
  if (!std::ranges::equal(then.frames, before_.machine.frames, is_alike) ||
      then.writes != before_.machine.writes)
    MoveCheckpointHere();
}

void Tracer::MoveCheckpointHere() {
  Machine machine = before_.machine;
  locals.ForgetDeadValues(machine);
  before_.checkpoint = state_.checkpoint = std::make_shared<Checkpoint>(Checkpoint{machine, Now()});
}

bool Tracer::IsTemporary(const ir::Value* array) {
  const ir::Node* node = array->node;
  if (node == nullptr || node->exit == nullptr || node->op == ir::Op::kHost ||
      node->exit->snapshot != before_.checkpoint->snapshot)
    return false;
  return std::ranges::none_of(state_.machine.Roots(),
                              [array](const Term** root) { return LeadsTo(*root, array); });
}

bool Tracer::IsAboutToDie(const ir::Value* array) {
  const ir::Exit* exit = array->node->exit;
  return exit != nullptr && exit->snapshot == before_.checkpoint->snapshot &&
         !LiveArrays(state_.machine, locals).contains(array);
}

// The checkpoint keeps its arrays alive, so `a = a[m]; b = b[m]` would hold all four at once. A new
// one lets them go, and is free if all that it adds is in memory anyway.
void Tracer::NoteUnbound(const Term* term) {
  if (!term->is_array() || state_.checkpoint == nullptr || state_.transaction != nullptr) return;
  const ir::Value* array = RootOf(term->value);
  if (array->region == capture_.graph->body()) return;  // An input, which the frame keeps.
  const auto held = LiveArrays(state_.checkpoint->machine, locals);
  if (!held.contains(array)) return;
  const auto live = LiveArrays(state_.machine, locals);
  const auto is_stored = [&](const ir::Value* any) {
    return held.contains(any) || any->node == nullptr || !any->node->IsMap();
  };
  if (!live.contains(array) && std::ranges::all_of(live, is_stored)) state_.checkpoint = nullptr;
}

void Tracer::NoteArithmetic() {
  capture_.has_arithmetic = true;
  state_.saved_time += kTimeOfArithmetic;
}

void Tracer::BeginTransaction() {
  PrepareForTransaction();
  if (state_.transaction == nullptr) state_.transaction = before_.checkpoint;
}

void Tracer::EndTransaction() {
  const auto is_consumed = [](const Frame& frame) { return frame.consumer != nullptr; };
  if (std::ranges::count_if(state_.machine.frames, is_consumed) == 1 &&
      !state_.machine.IsInGradient())
    state_.transaction = nullptr;
}

ir::Exit* Tracer::FailureExit() {
  state_.saved_time += kTimeOfNumpy;
  size_ += kSizeOfCall;
  ir::Exit*& exit = before_.checkpoint->failure;
  const std::vector<ir::SourceLocation>& locations = capture_.graph->locations;
  if (exit == nullptr || locations[exit->location] != locations[builder.location()]) {
    exit = RollBack({ir::ExitKind::kError,
                     "NumPy has to do an operation itself: an arithmetic error, an overlapping "
                     "copy, or too little memory"});
  }
  return exit;
}

void Tracer::Report(ir::Op op, const ir::Values& operands, int64_t attribute,
                    const std::string& name, uint32_t errors) {
  if (op == ir::Op::kReportIf && operands[0]->Is(0)) return;
  ir::Node* report = builder.Append(op, operands);
  report->attributes = {attribute};
  report->exit = FailureExit();
  std::vector<ir::ErrorSite>& sites = capture_.graph->error_sites;
  report->site = static_cast<int>(sites.size());
  sites.push_back({{{name, errors, builder.location()}}, report->exit->snapshot->id});
}

bool Tracer::SpeculateOnErrorPolicy() {
  if (lessons.exports.has_value()) return true;
  if (HasGuessedWrongHere()) return false;
  Report(ir::Op::kReportIf, {builder.Bool(true)}, kForeseen | kAllFpErrors, "", 0);
  builder.region()->nodes.back()->exit =
      RollBack({ir::ExitKind::kSpeculation, "an arithmetic error would raise"});
  return true;
}

void Tracer::Poll() {
  const bool keeps_work = state_.transaction == nullptr;
  ir::Node* poll = builder.Append(ir::Op::kPoll, {});
  if (keeps_work && !HasGuessedWrongHere()) poll->attributes = {1};
  poll->exit = RollBack({keeps_work ? ir::ExitKind::kPoll : ir::ExitKind::kError,
                         keeps_work ? "" : "a generator expression or a gradient is interrupted"});
  // Work counts as a gain. What is left of it still brings the next poll.
  if (SavesNothing(state_.frame()) && !NeedsVirtualObjects())
    builder.Append(ir::Op::kSpend, {builder.Int(-runtime::kWorkOfTrip * 9 / 10)});
}

void Tracer::Return(const Term* result) {
  if (first_result == nullptr) first_result = result;
  ir::Exit* exit = NewExit({ir::ExitKind::kReturn, ""}, NewSnapshot(state_.machine, result));
  builder.Append(ir::Op::kExit, {})->exit = exit;
  state_.cursor = nullptr;
}

void Tracer::ReturnTree(const Terms& leaves, std::string tree) {
  Return(terms.Tuple(leaves));
  capture_.exits.back().tree = std::move(tree);
}

int64_t Tracer::StaticInt(const Term* term, const std::string& what) {
  if (!term->is_scalar() || IsInexact(term->dtype())) UnsupportedOn(what + " given as", term);
  const ir::Value* constant = inputs.Specialize(term->value);
  if (constant == nullptr) {
    Unsupported(what + " that changes as the function runs",
                "Use a constant, an argument or a global for it.");
  }
  if (constant->range.low > INT64_MAX) Fails(what + " is too large");
  return constant->bits;
}

Cursor* Tracer::NewCursor(ir::Region* region) {
  return cursor_at_[region] = &cursors_.emplace_back(Cursor{region});
}

ir::Builder::Join Tracer::JoinCursors(const States& states, ir::Region* scope) {
  std::vector<ir::Region*> regions;
  for (const State& state : states) regions.push_back(state.cursor->region);
  ir::Builder::Join join = builder.JoinRegions(regions, scope);
  if (const auto moved = cursor_at_.extract(builder.region())) {
    moved.mapped()->region = join.block->regions[0];
    cursor_at_[join.block->regions[0]] = moved.mapped();
  }
  return join;
}

}  // namespace stillframe::trace
