// Decides how a kernel's loops are mapped onto the CPU's vectors, registers and caches.
//
// These choices depend only on the kernel and the processor. kernel_emitter.cc carries them out.
#pragma once

#include <optional>

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::cpu {

// Returns the number of elements in each vector of the innermost loop.
int ChooseLanes(const ir::Kernel& kernel, VectorUnit unit);

// Register blocking for a reduction along the loops just outside the innermost, such as a product
// of matrices. A block of the output stays in registers while its terms are combined in order.
struct Blocking {
  // The outermost of those reduced loops.
  int first_reduced;
  // The block's height, in iterations of the loop outside `first_reduced`. The rows share the loads
  // of the arrays that do not move along that loop.
  int rows;
  // The block's width.
  int vectors;
  // The reduction is done in stretches whose terms, for all blocks of a row, fit in this much
  // cache. Even so, a stretch has about `tuning::kLeastTermsInBlock` terms or more.
  int64_t cache_bytes;
};

std::optional<Blocking> ChooseBlocking(const ir::Kernel& kernel, VectorUnit unit);

}  // namespace stillframe::codegen::cpu
