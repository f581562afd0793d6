"""A spot of ink spreads in a dish. There is nothing of Stillframe in it."""

import numpy as np
from numpy.typing import NDArray


def step(u: NDArray[np.float64], rate: float) -> None:
    around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    u[1:-1, 1:-1] += rate * (around - 4 * u[1:-1, 1:-1])


def spread(u: NDArray[np.float64], steps: int) -> None:
    for done in range(steps):
        step(u, 0.2)
        if done % 5000 == 0:
            print(f"peak {u.max():.4f}")


if __name__ == "__main__":
    dish = np.zeros((200, 200))
    dish[90:110, 90:110] = 1
    spread(dish, 15_000)
