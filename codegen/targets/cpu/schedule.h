// How a kernel's loops are laid onto vectors, registers and caches.
#pragma once

#include <optional>

#include "codegen/ir/kernel.h"
#include "codegen/llvm/emitter.h"

namespace stillframe::codegen::cpu {

int ChooseLanes(const ir::Kernel& kernel, VectorUnit unit);

// For a reduction along the loops just outside the innermost, such as a product of matrices. A
// block of the output stays in registers while its terms come in, each in its turn.
struct Blocking {
  int first_reduced;
  int rows;  // Trips of the loop before that, which share what does not move along it.
  int vectors;
  int64_t cache_bytes;  // For the terms of all blocks of a row, if that is more than
                        // `tuning::kLeastTermsInBlock`.
};

std::optional<Blocking> ChooseBlocking(const ir::Kernel& kernel, VectorUnit unit);

}  // namespace stillframe::codegen::cpu
