"""`stillframe bench`: times programs under NumPy, Stillframe and Numba."""
