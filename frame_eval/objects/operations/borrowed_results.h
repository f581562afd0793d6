// Finds the loads whose results need not be kept alive by the run.
//
// Keeping an object costs more than loading it. In `a.b.c` or `rows[i][j]`, nothing can free the
// object in the middle before its last use, so the fast path may borrow its container's reference.
// That rests on three things. The operations that may lie between run no garbage collection; see
// `LeavesObjectsAlive`. A store keeps any container that it removes the last reference to. And an
// exit takes references to all that its snapshot has, before any other code runs.
#pragma once

#include <vector>

#include "codegen/ir/graph.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe::objects {

// Sets `Operation::borrows_result` in a function of a lowered graph. Returns whether it has.
bool MarkBorrowedResults(const ir::Region& body, std::vector<Operation>& operations);

}  // namespace stillframe::objects
