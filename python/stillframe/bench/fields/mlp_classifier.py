"""Train a multilayer perceptron on interleaved spirals with dropout and Adam."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Dense:
    def __init__(self, n_in: int, n_out: int, rng: np.random.Generator) -> None:
        self.params = {"W": rng.normal(0, np.sqrt(2 / n_in), (n_in, n_out)), "b": np.zeros(n_out)}
        self.m = {name: np.zeros_like(p) for name, p in self.params.items()}
        self.v = {name: np.zeros_like(p) for name, p in self.params.items()}
        self.grads: dict[str, Array] = {}

    def forward(self, x: Array) -> Array:
        self.x = x
        out: Array = x @ self.params["W"] + self.params["b"]
        return out

    def backward(self, grad: Array) -> Array:
        self.grads["W"] = self.x.T @ grad + 1e-4 * self.params["W"]
        self.grads["b"] = grad.sum(axis=0)
        upstream: Array = grad @ self.params["W"].T
        return upstream

    def adam(self, lr: float, t: int, b1: float = 0.9, b2: float = 0.999) -> None:
        for name, g in self.grads.items():
            self.m[name] = b1 * self.m[name] + (1 - b1) * g
            self.v[name] = b2 * self.v[name] + (1 - b2) * g**2
            m_hat, v_hat = self.m[name] / (1 - b1**t), self.v[name] / (1 - b2**t)
            self.params[name] -= lr * m_hat / (np.sqrt(v_hat) + 1e-8)


def softmax(logits: Array) -> Array:
    e: Array = np.exp(logits - logits.max(axis=1, keepdims=True))
    e /= e.sum(axis=1, keepdims=True)
    return e


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(12)
    n, classes = 2000, 4
    y = rng.integers(classes, size=n)
    r = rng.uniform(0.1, 1, n)
    angle = 2 * np.pi * y / classes + 4 * r + rng.normal(0, 0.25, n)
    return np.stack([r * np.cos(angle), r * np.sin(angle)], axis=1), y, [64, 64], 14, 64


def run(
    X: Array, y: Array, hidden: list[int], epochs: int, batch: int
) -> tuple[Array, Array, Array, float]:
    rng = np.random.default_rng(0)
    classes = int(y.max()) + 1
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    split = int(0.8 * len(X))
    layers = [Dense(a, b, rng) for a, b in pairwise([X.shape[1], *hidden, classes])]
    onehot = np.eye(classes)[y]
    keep = 0.9

    history = []
    t = 0
    for epoch in range(epochs):
        lr = 0.005 * (1 + np.cos(np.pi * epoch / epochs))
        losses = []
        for idx in np.array_split(rng.permutation(split), split // batch):
            h, gates = X[idx], []
            for layer in layers[:-1]:
                z = layer.forward(h)
                gates.append((z > 0) * (rng.random(z.shape) < keep) / keep)
                h = z * gates[-1]
            p = softmax(layers[-1].forward(h))
            losses.append(-np.log(p[np.arange(len(idx)), y[idx]] + 1e-12).mean())

            grad = layers[-1].backward((p - onehot[idx]) / len(idx))
            for layer, gate in zip(layers[-2::-1], reversed(gates), strict=True):
                grad = layer.backward(grad * gate)
            t += 1
            for layer in layers:
                layer.adam(lr, t)
        history.append(np.mean(losses))

    h = X[split:]
    for layer in layers[:-1]:
        h = np.maximum(layer.forward(h), 0)
    p = softmax(layers[-1].forward(h))
    confusion = np.zeros((classes, classes), dtype=int)
    np.add.at(confusion, (y[split:], p.argmax(axis=1)), 1)
    return np.array(history), p, confusion, np.trace(confusion) / confusion.sum()
