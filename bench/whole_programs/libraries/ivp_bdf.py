# needs: scipy
import numpy as np
from scipy.integrate import solve_ivp


def robertson(t, y, k):
    fast = 3e7 * y[1] ** 2
    back = 1e4 * y[1] * y[2]
    return np.array([-k * y[0] + back, k * y[0] - back - fast, fast])


def main():
    total = 0.0
    for k in np.linspace(0.02, 0.08, 16):
        sol = solve_ivp(
            robertson, (0, 1e5), [1.0, 0.0, 0.0], method="BDF", args=(k,), rtol=1e-8, atol=1e-12
        )
        total += sol.y[0, -1]
    return round(float(total), 6)


print(main())
