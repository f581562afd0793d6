// LLVM's time grows with the square of a function's size, above all in allocating registers. So a
// large function is cut into pieces of bounded size that call each other.
#pragma once

namespace llvm {
class Function;
}

namespace stillframe::codegen {

// Its variables must be in registers already. No small loop is cut.
void SplitIfLarge(llvm::Function& function);

}  // namespace stillframe::codegen
