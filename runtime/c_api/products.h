// Supplies matrix and vector products to the C library.
//
// The runtime leaves these products to its host. Under Python they are NumPy's own loops, and a C
// program has no NumPy, so it gets the ones here.
#pragma once

namespace stillframe::runtime {

// Registers a product for each dtype. Floats and complex numbers go to the system's BLAS, and
// integers, booleans and float16 to plain loops.
void InstallProducts();

}  // namespace stillframe::runtime
