// Builds the parts of a captured region that lie beside its nodes.
//
// `ir::Builder` appends the nodes. This class adds what ties them to Python: source locations,
// snapshots of frames, exits and operations on objects. It also keeps count of the region's size.
#pragma once

#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "frame_eval/capture/core/bailout.h"
#include "frame_eval/capture/core/captured_region.h"
#include "frame_eval/capture/core/current_path.h"

namespace stillframe::capture::core {

// Notes that a library call or the interpreter is going to repeat the work of the region's nodes
// from `first` on. Those then give no warnings, and so are removed as dead.
void AbandonWork(const ir::Region& region, size_t first);

class GraphBuilder {
 public:
  GraphBuilder(CapturedRegion& region, ir::Builder& builder, const HeapState& heap,
               CurrentPath& path)
      : region_(region), builder_(builder), heap_(heap), path_(path) {}

  void BeginInstruction();

  // How much code there is so far, in instructions or in what takes as long to compile.
  int size() const { return size_; }
  // Notes that what has been captured since the region had that size is thrown away.
  void ShrinkTo(int size) { size_ = size; }

  // These give the nodes that follow a source location: the frame's present line, or `place`.
  void Locate(const Frame& frame);
  void Locate(const ir::SourceLocation& place);
  // Marks the nodes that follow as standing for a call of NumPy, so that their warnings name a line
  // in NumPy's source; see `LibraryLocations`. `call` is a result of `OutlineCall`, or null.
  void LocateInLibrary(PyRef call);

  // `result` is what a return gives, and is null for any other exit.
  ir::Snapshot* NewSnapshot(const FrameState& frame_state, const AbstractValue* result = nullptr);
  ir::Exit* NewExit(const Bailout& bailout, ir::Snapshot* snapshot);
  ExitDetails& DetailsOf(const ir::Exit* exit) { return region_.exits[exit->id]; }
  // Returns the operation's number, for its `kHost` node.
  int AddOperation(objects::Operation operation);

  // The region computes something, even if the builder folds it away.
  void NoteArithmetic() { region_.has_arithmetic = true; }
  void NoteNumpyOperation();

  const objects::Operation& OperationOf(const ir::Node& host) const {
    return region_.operations[host.Get<ir::HostAttributes>().operation];
  }
  int operation_count() const { return static_cast<int>(region_.operations.size()); }
  // These count what a function must not have if it is to be called directly.
  void NoteNeedForInlining() { ++needs_for_inlining_; }
  int needs_for_inlining() const { return needs_for_inlining_; }

 private:
  CapturedRegion& region_;
  ir::Builder& builder_;
  const HeapState& heap_;
  CurrentPath& path_;
  int size_ = 0;
  int needs_for_inlining_ = 0;
  absl::flat_hash_map<std::tuple<CodeProfile*, int, bool>, int> locations_;
};

}  // namespace stillframe::capture::core
