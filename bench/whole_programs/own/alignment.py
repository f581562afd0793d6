# Global alignment of two random sequences.
import random

import numpy as np

random.seed(1)
a = [random.randrange(4) for _ in range(1200)]
b = [x if random.random() < 0.8 else random.randrange(4) for x in a[40:]]
GAP = -2
F = np.zeros((len(a) + 1, len(b) + 1))
F[:, 0] = GAP * np.arange(len(a) + 1)
F[0, :] = GAP * np.arange(len(b) + 1)
for i in range(1, len(a) + 1):
    for j in range(1, len(b) + 1):
        match = F[i - 1, j - 1] + (1 if a[i - 1] == b[j - 1] else -1)
        F[i, j] = max(match, F[i - 1, j] + GAP, F[i, j - 1] + GAP)
i, j, gaps = len(a), len(b), 0
while i > 0 and j > 0:
    if F[i, j] == F[i - 1, j] + GAP:
        i, gaps = i - 1, gaps + 1
    elif F[i, j] == F[i, j - 1] + GAP:
        j, gaps = j - 1, gaps + 1
    else:
        i, j = i - 1, j - 1
print("score", F[-1, -1], "gaps", gaps)
