// Emits what `FunctionEmitter` adds for profilers and for `explain`: function names that include
// the source location, and marks by which the runtime attributes time to source lines. Both are off
// unless the graph's `ir::Probes` ask for them.
#include "absl/strings/str_cat.h"
#include "codegen/llvm/function_emitter.h"

namespace stillframe::codegen {
namespace {

using ir::Node;
using ir::Op;

bool IsBulkWork(const Node& node) {
  return node.op == Op::kLaunch || node.op == Op::kCallRoutine ||
         node.IsHost(ir::HostRole::kLibraryCall);
}

}  // namespace

std::string FunctionEmitter::NameAt(const char* what, const Node& node) const {
  if (!graph_.probes.names_functions) return what;
  const ir::SourceLocation& place = graph_.locations[node.location];
  return absl::StrCat(place.function, ":", what, ":", place.file, ":", place.line);
}

void FunctionEmitter::EmitTimingMark(int location) {
  emit_.CallImport("sf.mark", emit_.getVoidTy(), {context_, emit_.getInt64(location)});
}

// Reading the clock takes longer than an iteration of scalar code, so a loop that has only scalar
// code is timed as a whole.
void FunctionEmitter::EmitTimedNode(Node& node) {
  if (IsBulkWork(node)) {
    EmitTimingMark(node.location);
    EmitNode(node);
    if (timed_loop_ != nullptr) EmitTimingMark(timed_loop_->location);
    return;
  }
  if (node.op != Op::kLoop) return EmitNode(node);
  EmitTimingMark(node.location);
  const Node* outer = std::exchange(timed_loop_, &node);
  emits_timing_marks_ = false;
  Walk(*node.regions[0], [&](const Node* inner) { emits_timing_marks_ |= IsBulkWork(*inner); });
  EmitNode(node);
  emits_timing_marks_ = true;
  timed_loop_ = outer;
}

}  // namespace stillframe::codegen
