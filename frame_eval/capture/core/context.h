// What the capture of one instruction works with: the graph, the inputs, checks and exits.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "codegen/ir/builder.h"
#include "frame_eval/capture/core/input_reader.h"
#include "frame_eval/capture/core/locals.h"
#include "frame_eval/capture/core/real_objects.h"
#include "frame_eval/capture/core/state.h"
#include "frame_eval/deopt/fp_warnings.h"

namespace stillframe::capture::core {

// A graph break. `what` is a noun phrase, such as "a call of `print`".
[[noreturn]] void Unsupported(const std::string& what, const std::string& remedy = {});
// For what raises in Python, or gives a value that compiled code cannot hold.
[[noreturn]] void Fails(const std::string& reason);
// For what has no derivative, or cannot be part of one.
[[noreturn]] void RefuseGradient(const std::string& reason, const std::string& remedy = {});
// An operation on values that it does not know. A long int is a failed check, not a construct.
[[noreturn]] void UnsupportedOn(const std::string& what, const AbstractValue* operand);

// What an exit needs beyond `ir::Exit`.
struct ExitDetails {
  std::string remedy;
  CodeProfile* profile;
  int position;
  int feedback_slot = -1;  // Among the instruction's, if an unexpected object leads here.
  int64_t saved_time = 0;  // See `State`.
  bool refuses_gradient = false;
  std::string tree = {};  // What an exported function returns, as JSON over the snapshot's values.
};

// A region's graph, and what surrounds it.
struct Capture {
  std::unique_ptr<ir::Graph> graph;
  bool has_arithmetic = false;  // Even if it was folded away.
  bool runs_plainly = false;    // See `CodeProfile::compares_numbers_by_identity`.
  InputPlan inputs;
  std::vector<SnapshotPlan> snapshots;  // By their ids.
  std::vector<ExitDetails> exits;       // Likewise.
  std::vector<Operation> operations;
  std::vector<int> location_functions;  // For each location, an input with that module's globals.
  LibraryLocations library_locations;
  std::vector<ExportedInput> exported;
};

// From this `Context::size` on, code is copied less readily: copies multiply in nested loops, and
// LLVM's time grows faster than the code.
inline constexpr int kLargeRegion = 4'000;

using ProfileFinder = absl::FunctionRef<CodeProfile&(PyCodeObject*)>;

class Context {
 public:
  Context(const FrameView& frame, RetryHints& hints, ProfileFinder find_profile,
          InputReader::KnownTest is_known);

  // Takes the state on which the next instruction runs.
  void Begin(State state);
  // Returns the state as the instruction left it, and the other sides of its branches.
  States End();
  // Ends the path with an exit before the instruction, and returns only those other sides.
  States Abandon(const Bailout& bailout);
  // Starts again, with the present instruction of one of the frames as a break.
  [[noreturn]] void BailOutInFrame(size_t depth, const Bailout& bailout);
  Capture Finish();

  // How much code there is so far, in instructions or what takes as long to compile.
  int size() const { return size_; }
  // What has been captured since it had that size is thrown away.
  void ShrinkTo(int size) { size_ = size; }

  // The innermost but for those of the prelude, which all functions share.
  const Frame& UsersFrame() const;
  // The state on which the instruction began.
  const State& state_before() const { return before_; }
  State& state() { return state_; }
  Frame& frame() { return state_.frame(); }

  void Push(const AbstractValue* value) { frame().slots.push_back(value); }
  // These find out the value's class, parting the paths if it can have several.
  const AbstractValue* Pop() { return MaterializeIfIterator(PopIterable()); }
  AbstractValues Pop(int count);
  // Only this lets a virtual iterator through, which must not come to be in two places.
  const AbstractValue* PopIterable() { return Resolve(PopAsItIs()); }
  // Leaves the class open.
  const AbstractValue* PopToStore() { return MaterializeIfIterator(PopAsItIs()); }
  const AbstractValue* PopAsItIs();
  const AbstractValue* Resolve(const AbstractValue* value);
  // For a variable's value: parts the paths if it may or may not be empty.
  const AbstractValue* ResolveIfMaybeEmpty(const AbstractValue* value);
  // A term that may be kept in several places.
  const AbstractValue* MaterializeIfIterator(const AbstractValue* value) {
    return value->is_iterator() ? objects.Materialize(value) : value;
  }
  // The top is 1.
  const AbstractValue*& Peek(int depth) { return frame().slots.end()[-depth]; }

  // From the end of the instruction on, `successor` is wherever `value` was. This is how a virtual
  // object changes.
  void Replace(const AbstractValue* value, const AbstractValue* successor) {
    replacements_[value] = successor;
  }
  const AbstractValue* Latest(const AbstractValue* value) const;

  // Hands back unless the condition holds. An instruction's checks come before its write.
  void Check(ir::Value* condition, const std::string& reason);
  // Assumes the condition and returns true, unless that has failed at this instruction before.
  bool Speculate(ir::Value* condition, const std::string& reason);
  bool HasGuessedWrongHere() const {
    if (hints.exports.has_value()) return !hints.exports->speculates;
    return UsersFrame().profile->failed_speculations.contains(UsersFrame().position);
  }
  // Captures both ways, if it has to, by running the instruction again for the other.
  bool Decide(ir::Value* condition);
  // Each decision can double the code of the instruction.
  bool CanDecide() const;
  void RequireDecisions() const;

  // For operations that can run out of memory or meet an arithmetic error.
  ir::Exit* FailureExit();
  // Appends a `kReportIf` or a `kReportResult`.
  void Report(ir::Op op, const ir::Values& operands, int64_t attribute, const std::string& name,
              uint32_t errors);
  // The nodes that follow stand for this call of NumPy's, which may be null; see
  // `LibraryLocations`.
  void LocateInLibrary(PyRef call);
  // Assumes that no arithmetic error would stop the region, as `Speculate` does.
  bool SpeculateOnErrorPolicy();
  // Memory has changed, so the interpreter can no longer go back to before this instruction.
  void NoteWrite();
  // In a gradient, that is an array of its own.
  void NoteWriteToArray();
  // Nothing before this instruction will be done again.
  void RenewDeoptPoint();
  // A variable no longer holds the term, so its memory may be free to go.
  void NoteUnbound(const AbstractValue* value);
  void NoteArithmetic();
  // Whether the array was made since the last write, and no variable leads to it.
  bool IsTemporary(const ir::Value* array);
  // Likewise, but that a variable which is never read again may.
  bool IsAboutToDie(const ir::Value* array);
  void Poll();
  void Return(const AbstractValue* result);
  void ReturnTree(const AbstractValues& leaves, std::string tree);
  // See `State::transaction`. The next frame is that of a generator.
  void BeginTransaction();
  // For a consumer whose last act is a change. It does nothing inside another transaction.
  void EndTransaction();
  // Before making an object that a transaction may change.
  void PrepareForTransaction();

  // To the start of the transaction. Nothing is fused across it, since its snapshot is a new one.
  ir::Exit* NewExitOfTransaction(ir::ExitKind kind, const std::string& reason);
  // Likewise, for work that writes only to arrays of its own.
  ir::Snapshot* NewSnapshotOfDeoptPoint() {
    return NewSnapshot(before_.deopt_point->frame_state, nullptr);
  }
  ir::Exit* NewExit(const Bailout& bailout, ir::Snapshot* snapshot);

  // For `RealObjects`.
  int AddOperation(Operation operation);
  // Only operations count their gains as they run, so the last also gets what is saved after it.
  void CreditRestOfIteration(const State& state);
  int NewFeedbackSlot();
  FeedbackSlot& FeedbackSlotAt(int feedback_slot) {
    return UsersFrame().profile->feedback_slots[{UsersFrame().position, feedback_slot}];
  }
  int Now() { return ++time_; }
  ir::Exit* OperationExit(int feedback_slot = -1);
  ir::Exit* ExitBeforeInstruction();
  ir::Exit* ExitInCall(int feedback_slot);
  const AbstractValue* ChangeOnce(const AbstractValue* target,
                                  absl::FunctionRef<const AbstractValue*()> change);
  bool HasChangedObjects() const { return !changes_.empty(); }
  // The last change has turned out to be none.
  void ForgetChange() { changes_.pop_back(); }

  // Whether a real object would be an error here, or at least hide derivatives.
  bool NeedsVirtualObjects() const {
    return hints.exports.has_value() || before_.frame_state.IsInGradient();
  }
  // Whether results have to have the bits of CPython and NumPy.
  bool NeedsExactBits() const {
    return !hints.fastmath && !before_.frame_state.IsUnderFastmath() && !hints.is_for_npu &&
           !before_.frame_state.IsInGradient();
  }
  // Whether NumPy and CPython will be at hand for the cases that only they get exactly right.
  bool CallsHostForExactBits() const {
    return NeedsExactBits() && (!hints.exports.has_value() || hints.exports->has_numpy);
  }
  // Starts again with the innermost short loop over a range unrolled, if there is one.
  void UnrollIfShort();
  // Whether the iterator is to be unrolled. Its bounds then become constants.
  bool FixIfUnrolled(AbstractValue& range_iterator);

  // An integer or a boolean that fixes the structure of the graph, such as an axis.
  int64_t StaticInt(const AbstractValue* value, const std::string& what);

  // Gives the machine a root for each heap variable that is known by now.
  void AddMissingRoots(FrameState& frame_state) const {
    frame_state.writes.resize(heap_variables.size(), values.Empty());
  }
  Cursor* NewCursor(ir::Region* region);
  // `ir::Builder::JoinRegions`, keeping other cursors at their ends.
  ir::Builder::Join JoinCursors(const States& states, ir::Region* scope);

 private:
  Capture capture_;

 public:
  ir::Builder builder;
  AbstractValueFactory values;
  RetryHints& hints;
  LocalsPolicy locals;
  InputReader inputs;
  RealObjects objects;
  ProfileFinder find_profile;
  int cell_count = 0;
  std::vector<HeapVariable> heap_variables;
  // How each attribute's name has been used, as bits that heap.cc defines.
  std::map<PyObject*, unsigned> attribute_uses;
  bool starts_function = false;
  AbstractValues arguments;                     // The locals on entry.
  const AbstractValue* first_result = nullptr;  // Of a return.

 private:
  void Locate(const Frame& users);
  void MoveDeoptPointHere();
  ir::Snapshot* NewSnapshot(const FrameState& frame_state, const AbstractValue* result);
  ir::Exit* RollBack(const Bailout& bailout);

  [[noreturn]] void BailOutOfTransaction(const Bailout& bailout);
  void RequireNoChange(const std::string& reason);

  State before_;
  State state_;
  std::vector<bool> decided_;
  AbstractValues changes_;
  std::map<const AbstractValue*, const AbstractValue*> replacements_;
  int feedback_slot_count_ = 0;
  int time_ = 0;
  int size_ = 0;
  States forks_;
  std::deque<Cursor> cursors_;
  absl::flat_hash_map<ir::Region*, Cursor*> cursor_at_;
  absl::flat_hash_map<std::tuple<CodeProfile*, int, bool>, int> locations_;
};

}  // namespace stillframe::capture::core
