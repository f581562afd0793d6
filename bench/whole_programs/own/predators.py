# A sweep over a predator and prey model, by Runge and Kutta.
import numpy as np

params = {"a": 1.1, "b": 0.4, "c": 0.4, "d": 0.1}


def rhs(y, p):
    x, z = y
    return np.array([p["a"] * x - p["b"] * x * z, p["d"] * x * z - p["c"] * z])


def rk4(f, y, h, p):
    k1 = f(y, p)
    k2 = f(y + h / 2 * k1, p)
    k3 = f(y + h / 2 * k2, p)
    k4 = f(y + h * k3, p)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


for a in np.linspace(0.8, 1.4, 6):
    params["a"] = float(a)
    y = np.array([10.0, 5.0])
    path = [y]
    for _ in range(20000):
        y = rk4(rhs, y, 0.005, params)
        path.append(y)
    path = np.array(path)
    print(f"a={a:.2f} most prey {path[:, 0].max():.5f}")
