// Splits a large function into pieces of bounded size that call each other.
//
// LLVM's compile time grows with the square of a function's size, above all in register allocation.
#pragma once

namespace llvm {
class Function;
}

namespace stillframe::codegen {

// The function's variables must have been promoted to SSA values. A small loop is never split.
void SplitIfLarge(llvm::Function& function);

}  // namespace stillframe::codegen
