# Magnetisation of a small Ising lattice at a few temperatures.
import math

import numpy as np

np.random.seed(3)
L = 24


def sweep(s, T):
    for _ in range(L * L):
        i = np.random.randint(L)
        j = np.random.randint(L)
        around = s[(i + 1) % L, j] + s[i - 1, j] + s[i, (j + 1) % L] + s[i, j - 1]
        dE = 2 * s[i, j] * around
        if dE <= 0 or np.random.rand() < math.exp(-dE / T):
            s[i, j] *= -1


results = {}
for T in [1.5, 2.3, 3.0]:
    spins = np.ones((L, L), dtype=int)
    m = []
    for t in range(200):
        sweep(spins, T)
        if t > 50:
            m.append(abs(spins.mean()))
    results[T] = sum(m) / len(m)
for T, value in results.items():
    print(f"T={T} m={value:.4f}")
