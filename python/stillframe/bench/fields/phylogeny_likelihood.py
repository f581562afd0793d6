"""Build a neighbour-joining tree from DNA and refine its branches by maximum likelihood."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

BASES = "ACGT"
RATES = np.array([0.137, 0.477, 1.0, 2.386])  # four gamma categories, shape 1


@dataclass(eq=False)
class Node:
    taxon: int = -1
    length: float = 0.0
    children: list["Node"] = field(default_factory=list)

    def postorder(self) -> Iterator["Node"]:
        for child in self.children:
            yield from child.postorder()
        yield self


class HKY:
    def __init__(self, freq: Array, kappa: float) -> None:
        Q = np.tile(freq, (4, 1))
        Q[[0, 2, 1, 3], [2, 0, 3, 1]] *= kappa
        np.fill_diagonal(Q, 0)
        Q -= np.diag(Q.sum(axis=1))
        Q /= -freq @ Q.diagonal()
        root = np.sqrt(freq)
        values, vectors = np.linalg.eigh(root[:, None] * Q / root)
        self.freq, self.decay = freq, np.outer(RATES, values)
        self.left, self.right = vectors / root[:, None], vectors.T * root

    def transition(self, t: float, derivative: int = 0) -> Array:
        modes = self.decay**derivative * np.exp(self.decay * t)
        P: Array = (self.left * modes[:, None, :]) @ self.right
        return P


def kimura(a: Array, b: Array) -> float:
    transversions = np.mean((a - b) % 2 == 1)
    transitions = np.mean(a != b) - transversions
    return float(
        -np.log(1 - 2 * transitions - transversions) / 2 - np.log(1 - 2 * transversions) / 4
    )


def neighbour_joining(D: Array) -> Node:
    nodes = [Node(i) for i in range(len(D))]
    while (n := len(nodes)) > 3:
        r = D.sum(axis=1) / (n - 2)
        # With four nodes left, a pair and its complement tie: keep to pairs with the first.
        pairs = list(combinations(range(n), 2))[: 3 if n == 4 else None]
        i, j = min(pairs, key=lambda p: D[p] - r[p[0]] - r[p[1]])
        nodes[i].length = max((D[i, j] + r[i] - r[j]) / 2, 1e-3)
        nodes[j].length = max((D[i, j] + r[j] - r[i]) / 2, 1e-3)
        rest = [k for k in range(n) if k not in (i, j)]
        new = (D[i, rest] + D[j, rest] - D[i, j]) / 2
        D = np.pad(D[np.ix_(rest, rest)], (0, 1))
        D[-1, :-1] = D[:-1, -1] = new
        nodes = [nodes[k] for k in rest] + [Node(children=[nodes[i], nodes[j]])]
    for node, total in zip(nodes, D.sum(axis=1), strict=True):
        node.length = max(total - D.sum() / 4, 1e-3)
    return Node(children=nodes)


def prune(tree: Node, tips: Array, model: HKY) -> tuple[dict[Node, Array], dict[Node, Array]]:
    """Felsenstein's partial likelihoods at both ends of each branch: (rate, pattern, base)."""
    below: dict[Node, Array] = {}
    sent: dict[Node, Array] = {}
    for node in tree.postorder():
        if node.children:
            below[node] = np.prod([sent[c] for c in node.children], axis=0)
        else:
            below[node] = tips[node.taxon]
        sent[node] = below[node] @ model.transition(node.length).swapaxes(1, 2)
    return below, sent


def improve(tree: Node, tips: Array, weights: Array, model: HKY) -> None:
    """One damped Newton step on every branch."""
    below, sent = prune(tree, tips, model)
    stack = [(tree, model.freq)]
    while stack:
        parent, outside = stack.pop()
        for node in parent.children:
            above = outside
            for sibling in parent.children:
                if sibling is not node:
                    above = above * sent[sibling]
            P, dP = model.transition(node.length), model.transition(node.length, 1)
            arriving = above @ P
            site = (arriving * below[node]).sum(axis=(0, 2))
            score = ((above @ dP) * below[node]).sum(axis=(0, 2)) / site
            step = 0.6 * (weights @ score) / (weights @ score**2)
            node.length = float(np.clip(node.length + step, node.length / 2, node.length * 2))
            if node.children:
                stack.append((node, arriving))


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(40)
    model = HKY(np.array([0.3, 0.2, 0.22, 0.28]), 4.0)
    category = rng.integers(4, size=600)
    lineages = [rng.choice(4, category.size, p=model.freq)]
    while len(lineages) < 14:
        parent = lineages.pop(rng.integers(len(lineages)))
        for t in rng.uniform(0.02, 0.08, 2):
            cdf = model.transition(t)[category, parent].cumsum(axis=1)
            lineages.append((rng.random((category.size, 1)) > cdf[:, :3]).sum(axis=1))
    return {f"taxon{k}": "".join(BASES[b] for b in s) for k, s in enumerate(lineages)}, 5


def run(alignment: dict[str, str], rounds: int) -> tuple[Array, Array, Array, Array]:
    coded = np.array([[BASES.index(base) for base in s] for s in alignment.values()])
    D = np.zeros((len(coded), len(coded)))
    for i, j in combinations(range(len(coded)), 2):
        D[i, j] = D[j, i] = kimura(coded[i], coded[j])
    tree = neighbour_joining(D)

    patterns = Counter(map(tuple, coded.T.tolist()))
    weights = np.fromiter(patterns.values(), float)
    tips = np.eye(4)[np.array(list(patterns)).T]
    freq = np.bincount(coded.ravel()) / coded.size

    def log_likelihood(kappa: float) -> float:
        below, _ = prune(tree, tips, HKY(freq, kappa))
        return float(weights @ np.log((below[tree] @ freq).mean(axis=0)))

    kappa, history = 2.0, []
    for _ in range(rounds):
        improve(tree, tips, weights, HKY(freq, kappa))
        lower, here, upper = (log_likelihood(kappa * np.exp(s)) for s in (-0.3, 0, 0.3))
        history.append((kappa, here))
        kappa *= np.exp(0.15 * (lower - upper) / (lower - 2 * here + upper))

    branches = list(tree.postorder())[:-1]
    clades = [sum(1 << n.taxon for n in b.postorder() if not n.children) for b in branches]
    return D, np.array(clades), np.array([b.length for b in branches]), np.array(history)
