// Keeps track of the point that a failed check goes back to.
//
// A failed check does not resume at its own instruction. It goes back to the path's deoptimisation
// point, and the interpreter repeats the work since then. That is safe only while nothing has been
// written, so each write ends the point, and the next instruction starts a new one. Many checks
// thus share one snapshot, and arrays that were made since the point are in none, which lets them
// fuse.
//
// A transaction holds the point back for longer. No real frame can be built for an inlined
// generator or a gradient, so while one runs, every exit goes back to before it and it may write
// nothing that others could see.
#pragma once

#include "frame_eval/capture/core/current_path.h"
#include "frame_eval/capture/core/locals.h"
#include "frame_eval/capture/core/retry_hints.h"

namespace stillframe::capture::core {

class DeoptPoints {
 public:
  DeoptPoints(CurrentPath& path, HeapState& heap, LocalsPolicy& locals, RetryHints& hints,
              const ir::Graph& graph)
      : path_(path), heap_(heap), locals_(locals), hints_(hints), graph_(graph) {}

  // Gives a state a point at its next instruction, unless it has one.
  void Provide(State& state);

  // Notes that memory has changed, so that nothing can go back to before this instruction.
  void NoteWrite();
  // The same for an array. A gradient may do that, since it writes to copies of its own.
  void NoteWriteToArray();
  // The same for a real object. A transaction may change an object that it has made itself.
  void NoteChangeOf(const AbstractValue* object);
  // Moves the point to the start of this instruction, so that nothing before it is done again.
  void Renew();
  // Notes that a variable no longer holds the value. A new point may then let its memory go.
  void NoteUnbound(const AbstractValue* value);

  // Whether the array was made since the point, and no variable leads to it.
  bool IsTemporary(const ir::Value* array);
  // The same, except that a variable which is never read again may lead to it.
  bool IsAboutToDie(const ir::Value* array);

  // Must be called before making an object that a transaction may then change.
  void PrepareForTransaction();
  // The next frame that is pushed is that of a generator or a gradient.
  void BeginTransaction();
  // For a consumer of a generator whose last act is a change. It does nothing inside another
  // transaction.
  void EndTransaction();

  // These start the capture again with a hint. The next attempt bails out earlier: at the present
  // instruction of the frame at that depth, or at the call that has begun the transaction.
  [[noreturn]] void BailOutInFrame(size_t depth, const Bailout& bailout);
  [[noreturn]] void BailOutOfTransaction(const Cause& cause);
  // Has the loop over the outermost inlined generator resume a real one instead.
  [[noreturn]] void BailOutOfGenerator(const Cause& cause);

 private:
  void MoveHere();

  CurrentPath& path_;
  HeapState& heap_;
  LocalsPolicy& locals_;
  RetryHints& hints_;
  const ir::Graph& graph_;
};

}  // namespace stillframe::capture::core
