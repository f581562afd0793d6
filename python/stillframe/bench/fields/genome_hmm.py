"""Baum-Welch training and Viterbi decoding of base-composition domains in a DNA sequence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

BASES = "ACGT"


def encode(sequence: str) -> Array:
    index = {base: i for i, base in enumerate(BASES)}
    return np.array([index[base] for base in sequence])


def forward_backward(obs: Array, start: Array, A: Array, B: Array) -> tuple[Array, Array, float]:
    T, K = len(obs), len(start)
    alpha, beta, scale = np.zeros((T, K)), np.ones((T, K)), np.zeros(T)
    for t in range(T):
        prior = start if t == 0 else np.dot(alpha[t - 1], A)
        alpha[t] = prior * B[:, obs[t]]
        scale[t] = alpha[t].sum()
        alpha[t] /= scale[t]
    for t in range(T - 2, -1, -1):
        beta[t] = np.dot(A, B[:, obs[t + 1]] * beta[t + 1]) / scale[t + 1]
    ahead = B[:, obs[1:]].T * beta[1:] / scale[1:, None]
    return alpha * beta, np.einsum("ti,ij,tj->ij", alpha[:-1], A, ahead), np.log(scale).sum()


def viterbi(obs: Array, start: Array, A: Array, B: Array) -> Array:
    log_a, log_b = np.log(A), np.log(B)
    score = np.log(start) + log_b[:, obs[0]]
    pointers = []
    for symbol in obs[1:]:
        candidates = score[:, None] + log_a
        pointers.append(candidates.argmax(axis=0))
        score = candidates.max(axis=0) + log_b[:, symbol]
    path = [score.argmax()]
    for back in reversed(pointers):
        path.append(back[path[-1]])
    return np.array(path[::-1])


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(13)
    composition = [[0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.1], [0.45, 0.08, 0.37, 0.1]]
    sequence = "".join(
        "".join(rng.choice(list(BASES), size=rng.integers(60, 200), p=composition[k % 3]))
        for k in range(20)
    )
    emission = 0.5 * np.array(composition) + 0.5 * rng.dirichlet([20] * 4, size=3)
    return sequence, emission, 6


def run(sequence: str, B: Array, max_iter: int) -> tuple[Array, Array, Array, Array, Array]:
    obs = encode(sequence)
    K = len(B)
    start = np.ones(K) / K
    A = np.full((K, K), 0.04 / (K - 1))
    np.fill_diagonal(A, 0.96)

    trace: list[float] = []
    for _ in range(max_iter):
        gamma, transitions, loglik = forward_backward(obs, start, A, B)
        start = (gamma[0] + 0.01) / (1 + 0.01 * K)
        A = transitions / transitions.sum(axis=1)[:, None]
        B = np.array([gamma[obs == s].sum(axis=0) for s in range(len(BASES))]).T
        B /= B.sum(axis=1)[:, None]
        trace.append(loglik)
        if len(trace) > 1 and abs(trace[-1] - trace[-2]) < 1e-3:
            break

    path = viterbi(obs, start, A, B)
    cuts = np.flatnonzero(np.diff(path)) + 1
    gc = [np.isin(piece, [1, 2]).mean() for piece in np.split(obs, cuts)]
    domains = np.column_stack([np.r_[0, cuts], np.r_[cuts, len(obs)], path[np.r_[0, cuts]]])
    return A, B, np.array(trace), domains, np.array(gc)
