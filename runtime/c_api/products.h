// The matrix and vector products that NumPy supplies in Python.
#pragma once

namespace stillframe::runtime {

// Floats go to the system's BLAS.
void InstallProducts();

}  // namespace stillframe::runtime
