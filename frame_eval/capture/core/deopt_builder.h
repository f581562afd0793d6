// Emits the checks, guesses and exits by which compiled code leaves a region.
//
// Each exit has a snapshot from which frame_eval/deopt rebuilds the real frames. A failed check
// goes back to the path's deoptimisation point (see deopt_points.h). A graph break and a return get
// a snapshot of the frames as they are.
#pragma once

#include <string>

#include "frame_eval/capture/core/deopt_points.h"
#include "frame_eval/capture/core/graph_builder.h"
#include "frame_eval/capture/core/request.h"

namespace stillframe::capture::core {

class DeoptBuilder {
 public:
  DeoptBuilder(const CaptureRequest& request, const CapturePolicy& policy, ir::Builder& builder,
               const HeapState& heap, CurrentPath& path, LocalsPolicy& locals, GraphBuilder& graph,
               DeoptPoints& points)
      : request_(request),
        policy_(policy),
        builder_(builder),
        heap_(heap),
        path_(path),
        locals_(locals),
        graph_(graph),
        points_(points) {}

  // Deoptimises unless the condition holds. An instruction makes all its checks before it writes.
  void Check(ir::Value* condition, const Cause& cause);
  // Guesses that the condition holds and returns true, unless a guess has failed at this
  // instruction before. If it returns false, the caller must emit the general form.
  bool Speculate(ir::Value* condition, const Cause& cause);
  bool MaySpeculateHere() const;
  // Guesses in the same way that NumPy's error state makes no arithmetic error raise.
  bool SpeculateOnErrorPolicy();

  // Whether the instruction in hand is known to behave in this way, and may have a generic form.
  bool IsGenericIf(Behaviour behaviour);
  // Whether a generic form would stand in for the exit after this bailout, if it were hot.
  bool CanBeGeneric(const Bailout& bailout) const;
  // This starts the capture again if the instruction has had an effect, which rules out an exit.
  void RequireNoChange(const Cause& cause);

  // These append a `kReportIf` and a `kReportResult`. `name` is the operation as NumPy's warning
  // would name it, and `possible` are all the errors that it can raise.
  void ReportIf(ir::Value* condition, uint32_t errors, const std::string& name, uint32_t possible);
  void ReportResult(ir::Op op, const ir::Values& operands, const std::string& name,
                    uint32_t possible);
  // Lets signal handlers and other threads run, at the head of a loop.
  // For `counter`, see `ir::PollAttributes`.
  void Poll(int counter = -1);

  // These end the path.
  ir::Exit* Return(const AbstractValue* result);
  void ExitFor(const Bailout& bailout);

  // The exit for an array operation, which can run out of memory or meet an arithmetic error.
  ir::Exit* FailureExit();
  // The exits for an operation on objects. They go back to the deoptimisation point, to the start
  // of the instruction, and into the middle of a call whose operands have been popped.
  ir::Exit* OperationExit(int feedback_slot = -1);
  ir::Exit* ExitBeforeInstruction();
  ir::Exit* ExitInCall(int feedback_slot);
  // An exit to the frames as this instruction has left them.
  ir::Exit* ExitAfterInstruction(const Cause& cause);
  // An exit to the start of the transaction. It has a new snapshot, so nothing is fused across it.
  ir::Exit* NewExitOfTransaction(const Cause& cause);
  // A new snapshot of the deoptimisation point, for work that writes only to arrays of its own.
  ir::Snapshot* NewSnapshotOfDeoptPoint();

 private:
  ir::Exit* RollBack(const Bailout& bailout);
  ir::Exit* BreakExit(const Bailout& bailout);
  void LocateBailout(const Bailout& bailout);
  void NoteHowToAvoid(const ir::Exit* exit, uint8_t behaviours);
  uint8_t BehavioursHere();
  ir::Node* Report(ir::Op op, const ir::Values& operands, const std::string& name,
                   uint32_t possible);

  const CaptureRequest& request_;
  const CapturePolicy& policy_;
  ir::Builder& builder_;
  const HeapState& heap_;
  CurrentPath& path_;
  LocalsPolicy& locals_;
  GraphBuilder& graph_;
  DeoptPoints& points_;
  // Another thread may add to a profile, and all the paths through an instruction have to agree.
  absl::flat_hash_map<std::pair<const CodeProfile*, int>, uint8_t> behaviours_;
};

}  // namespace stillframe::capture::core
