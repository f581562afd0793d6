// Emits the nodes of a lowered graph whose results depend on their operands alone.
//
// These need none of the state of a function, so `FunctionEmitter` and `VectorLoop` share the code,
// the first with scalar operands and the second with vectors.
#pragma once

#include "codegen/ir/graph.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

// Whether the node calls a scalar function, and so cannot be emitted with vector operands.
bool IsCall(const ir::Node& node);
llvm::Value* EmitPure(Emitter& emit, const ir::Node& node, llvm::ArrayRef<llvm::Value*> operands);

// Calls the runtime for a `kReportResult` whose result is not finite. Returns the work to count,
// which is negative if the region must leave.
llvm::Value* NoteResult(Emitter& emit, llvm::Value* context, const ir::Node& report,
                        llvm::ArrayRef<llvm::Value*> operands);

llvm::Type* TypeOf(Emitter& emit, const ir::Value* value);

}  // namespace stillframe::codegen
