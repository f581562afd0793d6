#include "frame_eval/trace/tracer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frame_eval/trace/snapshots.h"

namespace stillframe::trace {
namespace {

// Each can double the code of one instruction.
constexpr size_t kMostDecisions = 4;

}  // namespace

void Unsupported(const std::string& what, const std::string& remedy) {
  throw Stop{ir::ExitKind::kUnsupported, what + " cannot be compiled", remedy};
}

void Fails(const std::string& reason) { throw Stop{ir::ExitKind::kError, reason}; }

void UnsupportedOn(const std::string& what, const Term* operand) {
  if (operand->IsObjectOf(&PyLong_Type)) Fails("an int needs more than 64 bits");
  Unsupported(absl::StrCat(what, " ", Describe(operand)));
}

Tracer::Tracer(const FrameView& frame, ProfileFinder find_profile, InputReader::KnownTest is_known)
    : capture_{std::make_unique<ir::Graph>()},
      builder(capture_.graph.get()),
      terms(builder),
      inputs(frame, builder, terms, is_known),
      find_profile(find_profile) {}

void Tracer::Begin(State state) {
  if (state.checkpoint == nullptr) {
    state.machine.ForgetDeadValues(terms.Empty());
    state.checkpoint = std::make_shared<Checkpoint>(Checkpoint{state.machine});
  }
  before_ = state;
  state_ = std::move(state);
  state_.decisions.clear();
  state_.jumped_back = false;
  decided_.clear();
  builder.SetRegion(state_.cursor->region);
  Locate();
}

void Tracer::Locate() {
  const int line = frame().instruction().line;
  const auto [entry, added] = locations_.try_emplace(std::pair(frame().profile, line));
  if (added) {
    const PyCodeObject* code = frame().bytecode().code();
    entry->second =
        capture_.graph->Locate({ToString(code->co_filename), ToString(code->co_qualname), line});
    capture_.location_functions.resize(capture_.graph->locations.size(),
                                       frame().globals_owner()->input);
  }
  builder.SetLocation(entry->second);
}

States Tracer::End() {
  forks_.push_back(std::move(state_));
  return std::exchange(forks_, {});
}

States Tracer::Abandon(const Stop& stop) {
  // Going back is free, but what was computed would be computed again. An error can afford that.
  const bool is_error = stop.kind == ir::ExitKind::kError ||
                        before_.frame().bytecode().AlwaysRaises(before_.frame().position);
  ir::Exit* exit = nullptr;
  if (is_error) {
    const bool is_raise = stop.kind != ir::ExitKind::kError;
    exit = RollBack(ir::ExitKind::kError, is_raise ? "an exception is raised" : stop.reason);
  } else {
    before_.machine.ForgetDeadValues(terms.Empty());
    exit = NewExit(stop, NewSnapshot(before_.machine, nullptr));
  }
  builder.Append(ir::Op::kExit, {})->exit = exit;
  return std::exchange(forks_, {});
}

Capture Tracer::Finish() {
  capture_.inputs = inputs.TakePlan();
  return std::move(capture_);
}

const Term* Tracer::PopAsItIs() {
  const Term* top = frame().slots.back();
  frame().slots.pop_back();
  return top;
}

const Term* Tracer::Pop() {
  const Term* term = PopIterable();
  if (term->is_iterator()) Unsupported("an iterator that is not looped over at once");
  return term;
}

const Term* Tracer::PopIterable() { return Settle(PopAsItIs()); }

const Term* Tracer::PopToStore() { return Peek(1)->form == Form::kEither ? PopAsItIs() : Pop(); }

Terms Tracer::Pop(int count) {
  Terms popped(count);
  for (const Term*& term : std::views::reverse(popped)) term = Pop();
  return popped;
}

const Term* Tracer::SettleIfEmpty(const Term* term) {
  return term->form == Form::kEither && term->items[0]->form == Form::kEmpty ? Settle(term) : term;
}

const Term* Tracer::Settle(const Term* term) {
  if (term->form != Form::kEither) return term;
  if (decided_.size() >= kMostDecisions)
    throw Stop{ir::ExitKind::kContinue, "many values here can have several types"};
  size_t index = 0;
  while (index + 1 < term->items.size() && !Decide(builder.Equal(term->value, builder.Int(index))))
    ++index;
  for (const Term** root : state_.machine.Roots()) {
    if (*root == term) *root = term->items[index];
  }
  return term->items[index];
}

ir::Snapshot* Tracer::NewSnapshot(const Machine& machine, const Term* result) {
  PlannedSnapshot planned = PlanSnapshot(machine, heap_variables, result);
  capture_.snapshots.push_back(std::move(planned.plan));
  return capture_.graph->NewSnapshot(std::move(planned.values));
}

ir::Exit* Tracer::NewExit(const Stop& stop, ir::Snapshot* snapshot) {
  capture_.exits.push_back({stop.remedy, before_.frame().profile, before_.frame().position});
  return capture_.graph->NewExit(stop.kind, stop.reason, snapshot, builder.location());
}

ir::Exit* Tracer::RollBack(ir::ExitKind kind, const std::string& reason) {
  Checkpoint& checkpoint = *before_.checkpoint;
  if (checkpoint.snapshot == nullptr)
    checkpoint.snapshot = NewSnapshot(checkpoint.machine, nullptr);
  return NewExit({kind, reason}, checkpoint.snapshot);
}

void Tracer::Check(ir::Value* condition, const std::string& reason) {
  if (condition->Is(0)) Fails(reason);
  if (!builder.IsKnown(condition)) builder.Check(condition, RollBack(ir::ExitKind::kError, reason));
}

bool Tracer::Speculate(ir::Value* condition, const std::string& reason) {
  if (builder.IsKnown(condition)) return true;
  if (condition->Is(0) || HasGuessedWrongHere()) return false;
  builder.Check(condition, RollBack(ir::ExitKind::kSpeculation, reason));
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
  decided_.push_back(true);
  builder.SetRegion(state_.cursor->region);
  return true;
}

ir::Exit* Tracer::FailureExit() {
  ir::Exit*& exit = before_.checkpoint->failure;
  if (exit == nullptr || exit->location != builder.location()) {
    exit = RollBack(ir::ExitKind::kError,
                    "NumPy has to do an operation itself: an arithmetic error, an overlapping "
                    "copy, or too little memory");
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

void Tracer::Poll() { builder.Append(ir::Op::kPoll, {})->exit = RollBack(ir::ExitKind::kPoll, ""); }

void Tracer::Return(const Term* result) {
  ir::Exit* exit = NewExit({ir::ExitKind::kReturn, ""}, NewSnapshot(state_.machine, result));
  builder.Append(ir::Op::kExit, {})->exit = exit;
  state_.cursor = nullptr;
}

int64_t Tracer::StaticInt(const Term* term, const std::string& what) {
  if (!term->is_scalar() || IsFloat(term->dtype())) UnsupportedOn(what + " given as", term);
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
