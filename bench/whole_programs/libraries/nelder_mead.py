# needs: scipy
import numpy as np
from scipy.optimize import minimize


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def main():
    rng = np.random.default_rng(0)
    total = 0.0
    for _ in range(24):
        fit = minimize(
            rosenbrock,
            rng.uniform(-1, 1, 6),
            method="Nelder-Mead",
            options={"maxiter": 4000, "xatol": 1e-8},
        )
        total += fit.fun + fit.x.sum()
    return round(float(total), 5)


print(main())
