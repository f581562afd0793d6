# k-means, point by point.
import sys

import numpy as np

k = int(sys.argv[1]) if len(sys.argv) > 1 else 5
rng = np.random.default_rng(0)
X = np.vstack([rng.normal(c, 1.5, (800, 3)) for c in range(0, 10, 2)])


def distance(p, q):
    return np.sqrt(np.sum((p - q) ** 2))


centres = X[rng.choice(len(X), k, replace=False)]
labels = np.zeros(len(X), int)
for rounds in range(20):
    for n, p in enumerate(X):
        labels[n] = np.argmin([distance(p, c) for c in centres])
    new = np.array([X[labels == c].mean(axis=0) for c in range(k)])
    if rounds % 5 == 0:
        print("moved", round(float(np.abs(new - centres).max()), 5))
    centres = new
print(np.bincount(labels))
