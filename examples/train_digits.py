"""Trains a classifier on scikit-learn's digits, from a loss in plain NumPy.

python examples/train_digits.py --threads 2 --summaries logs --checkpoints saved
mpiexec -n 3 python examples/train_digits.py --mpi
"""

import argparse
import contextlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import stillframe as sf

Array = NDArray[Any]
Layers = list[tuple[Array, Array]]

BATCH = 100
RATE = 0.3


def scores(layers: Layers, x: Array) -> Array:
    for weights, bias in layers[:-1]:
        x = np.tanh(x @ weights + bias)
    weights, bias = layers[-1]
    result: Array = x @ weights + bias
    return result


def loss(layers: Layers, x: Array, labels: Array) -> Any:
    z = scores(layers, x)
    z -= z.max(axis=1, keepdims=True)
    return np.mean(np.log(np.exp(z).sum(axis=1)) - z[np.arange(len(z)), labels])


@sf.try_ast
def descend(layers: Layers, gradients: Layers) -> None:
    for number, (weights, bias) in enumerate(layers):
        weights -= RATE * gradients[number][0]
        bias -= RATE * gradients[number][1]


def digits() -> tuple[Array, Array]:
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(images))
    return images[order] / 16, labels[order]


def fresh_state() -> dict[str, Any]:
    rng = np.random.default_rng(1)
    layers = [(rng.normal(0, n**-0.5, (n, m)), np.zeros(m)) for n, m in [(64, 48), (48, 10)]]
    return {"layers": layers, "rng": rng, "step": 0, "losses": []}


def train(
    x: Array,
    labels: Array,
    steps: int,
    threads: int = 1,
    comm: Any = None,
    saved: Path | None = None,
) -> dict[str, Any]:
    is_first = comm is None or comm.rank == 0
    last = sf.checkpoint.latest(saved) if saved and is_first else None
    state = sf.broadcast(sf.checkpoint.load(last) if last else fresh_state(), comm)
    step = sf.data_parallel(sf.value_and_grad(loss), comm=comm, workers=threads)
    while state["step"] < steps:
        batch = state["rng"].integers(len(x), size=BATCH)
        if comm is not None:
            batch = np.array_split(batch, comm.size)[comm.rank]
        value, gradients = step(state["layers"], x[batch], labels[batch])
        descend(state["layers"], gradients)
        sf.summary.scalar("loss", value, state["step"])
        state["step"] += 1
        if state["step"] % 50 == 0:
            state["losses"].append(float(value))
            sf.summary.histogram("weights", state["layers"][0][0], state["step"])
            if saved and is_first:
                sf.checkpoint.save(saved / f"step-{state['step']}.npz", state, keep=2)
    return state


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a classifier of digits.")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--mpi", action="store_true", help="share each batch among the ranks")
    parser.add_argument("--summaries", help="a folder for TensorBoard")
    parser.add_argument("--checkpoints", type=Path, help="a folder to save to, and resume from")
    options = parser.parse_args()
    comm = None
    if options.mpi:
        from mpi4py import MPI

        comm = MPI.COMM_WORLD
    is_first = comm is None or comm.rank == 0
    x, labels = digits()
    writes = options.summaries and is_first
    with sf.summary.Writer(options.summaries) if writes else contextlib.nullcontext():
        state = train(
            x[400:], labels[400:], options.steps, options.threads, comm, options.checkpoints
        )
    if is_first:
        right = scores(state["layers"], x[:400]).argmax(axis=1) == labels[:400]
        print("losses:", *state["losses"])
        print(f"held-out accuracy: {right.mean():.3f}")


if __name__ == "__main__":
    main()
