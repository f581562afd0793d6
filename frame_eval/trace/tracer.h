// What the capture of one instruction works with: the graph, the inputs, checks and exits.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "codegen/graph/builder.h"
#include "frame_eval/trace/input_reader.h"
#include "frame_eval/trace/state.h"

namespace stillframe::trace {

// Thrown where the present instruction cannot be compiled; the path ends with an exit before it.
// Nearly every helper can come to that, and a status would have to be passed up by all of them.
struct Stop {
  ir::ExitKind kind;
  std::string reason;
  std::string remedy = {};
};

// `what` is a noun phrase, such as "a call of `print`".
[[noreturn]] void Unsupported(const std::string& what, const std::string& remedy = {});
// For what raises in Python, or gives a value that compiled code cannot hold.
[[noreturn]] void Fails(const std::string& reason);
// An operation on values that it does not know. A long int is a failed check, not a construct.
[[noreturn]] void UnsupportedOn(const std::string& what, const Term* operand);

// What an exit needs beyond `ir::Exit`.
struct ExitDetails {
  std::string remedy;
  CodeProfile* profile;
  int position;
};

// A region's graph, and what surrounds it.
struct Capture {
  std::unique_ptr<ir::Graph> graph;
  bool has_arithmetic = false;  // Even if it was folded away.
  InputPlan inputs;
  std::vector<SnapshotPlan> snapshots;  // By their ids.
  std::vector<ExitDetails> exits;       // Likewise.
  std::vector<int> location_functions;  // For each location, an input with that module's globals.
};

using ProfileFinder = absl::FunctionRef<CodeProfile&(PyCodeObject*)>;

class Tracer {
 public:
  Tracer(const FrameView& frame, ProfileFinder find_profile, InputReader::KnownTest is_known);

  // Takes the state on which the next instruction runs.
  void Begin(State state);
  // Returns the state as the instruction left it, and the other sides of its branches.
  States End();
  // Ends the path with an exit before the instruction, and returns only those other sides.
  States Abandon(const Stop& stop);
  Capture Finish();

  State& state() { return state_; }
  Frame& frame() { return state_.frame(); }
  void Push(const Term* term) { frame().slots.push_back(term); }
  // These part the paths for an `Either`, and return the case of this one.
  const Term* Pop();
  Terms Pop(int count);
  // Only this lets an iterator through, which must not come to be in two places.
  const Term* PopIterable();
  // Leaves an `Either` as it is.
  const Term* PopToStore();
  const Term* PopAsItIs();
  // For a variable's value: parts the paths if it may or may not be empty.
  const Term* SettleIfEmpty(const Term* term);
  // The top is 1.
  const Term*& Peek(int depth) { return frame().slots.end()[-depth]; }

  // Hands back unless the condition holds. An instruction's checks come before its write.
  void Check(ir::Value* condition, const std::string& reason);
  // Assumes the condition and returns true, unless that has failed at this instruction before.
  bool Speculate(ir::Value* condition, const std::string& reason);
  bool HasGuessedWrongHere() const {
    return before_.frame().profile->failed_speculations.contains(before_.frame().position);
  }
  // Captures both ways, if it has to, by running the instruction again for the other.
  bool Decide(ir::Value* condition);
  // For operations that can run out of memory or meet an arithmetic error.
  ir::Exit* FailureExit();
  // Appends a `kReportIf` or a `kReportResult`.
  void Report(ir::Op op, const ir::Values& operands, int64_t attribute, const std::string& name,
              uint32_t errors);
  // Memory has changed, so the interpreter can no longer go back to before this instruction.
  void NoteWrite() { state_.checkpoint = nullptr; }
  void NoteArithmetic() { capture_.has_arithmetic = true; }
  void Poll();
  void Return(const Term* result);

  // An integer or a boolean that fixes the structure of the graph, such as an axis.
  int64_t StaticInt(const Term* term, const std::string& what);

  // Gives the machine a root for each heap variable that is known by now.
  void AddMissingRoots(Machine& machine) const {
    machine.writes.resize(heap_variables.size(), terms.Empty());
  }

  Cursor* NewCursor(ir::Region* region);
  // `ir::Builder::JoinRegions`, keeping other cursors at their ends.
  ir::Builder::Join JoinCursors(const States& states, ir::Region* scope);

 private:
  Capture capture_;

 public:
  ir::Builder builder;
  TermFactory terms;
  InputReader inputs;
  ProfileFinder find_profile;
  int cell_count = 0;
  std::vector<HeapVariable> heap_variables;

 private:
  void Locate();
  const Term* Settle(const Term* term);
  ir::Snapshot* NewSnapshot(const Machine& machine, const Term* result);
  ir::Exit* NewExit(const Stop& stop, ir::Snapshot* snapshot);
  ir::Exit* RollBack(ir::ExitKind kind, const std::string& reason);

  State before_;
  State state_;
  std::vector<bool> decided_;
  States forks_;
  std::deque<Cursor> cursors_;
  absl::flat_hash_map<ir::Region*, Cursor*> cursor_at_;
  absl::flat_hash_map<std::pair<CodeProfile*, int>, int> locations_;
};

}  // namespace stillframe::trace
