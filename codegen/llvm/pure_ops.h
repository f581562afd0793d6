// The nodes of a lowered graph whose results depend on their operands alone.
#pragma once

#include "codegen/ir/graph.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen {

// Whether it is a call, which takes no vectors.
bool IsCall(const ir::Node& node);
llvm::Value* EmitPure(Emitter& emit, const ir::Node& node, llvm::ArrayRef<llvm::Value*> operands);

// Calls the runtime for a `kReportResult` whose result is not finite. Returns its answer.
llvm::Value* NoteResult(Emitter& emit, llvm::Value* context, const ir::Node& report,
                        llvm::ArrayRef<llvm::Value*> operands);

llvm::Type* TypeOf(Emitter& emit, const ir::Value* value);

}  // namespace stillframe::codegen
