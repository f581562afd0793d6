"""Trains a small network, whose matrix products keep every processor busy."""

import numpy as np


def step(x, y, w1, w2, rate):
    hidden = np.maximum(x @ w1, 0)
    error = hidden @ w2 - y
    back = (error @ w2.T) * (hidden > 0)
    w2 -= rate * (hidden.T @ error)
    w1 -= rate * (x.T @ back)
    return (error**2).mean()


rng = np.random.default_rng(0)
x, y = rng.normal(size=(512, 600)), rng.normal(size=(512, 100))
w1, w2 = rng.normal(size=(600, 600)) / 25, rng.normal(size=(600, 100)) / 25
for _ in range(150):
    loss = step(x, y, w1, w2, 1e-5)
print(loss)
