"""Counts words in a new pool for each batch, which keeps every processor busy."""

import collections
import multiprocessing
import os
import random


def count_words(seed):
    rng, counts = random.Random(seed), collections.Counter()
    for _ in range(12_000):
        word = "".join(rng.choice("abcdef") for _ in range(rng.randint(1, 4)))
        counts[word.title()] += 1
    return counts


if __name__ == "__main__":
    total = collections.Counter()
    for batch in range(12):
        with multiprocessing.Pool(os.cpu_count()) as pool:
            for counts in pool.map(count_words, range(8 * batch, 8 * batch + 8)):
                total.update(counts)
    print(total.most_common(5))
