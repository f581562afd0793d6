# A box filter and a histogram of edges, pixel by pixel.
import numpy as np


def make_image(n):
    y, x = np.mgrid[:n, :n]
    return ((x // 16 + y // 16) % 2) * 200.0 + np.random.RandomState(0).rand(n, n) * 50


def box(img, r=1):
    out = np.zeros_like(img)
    for i in range(r, img.shape[0] - r):
        for j in range(r, img.shape[1] - r):
            out[i, j] = img[i - r : i + r + 1, j - r : j + r + 1].mean()
    return out


def edges(img):
    counts = [0] * 8
    for i in range(1, len(img) - 1):
        for j in range(1, len(img) - 1):
            g = abs(img[i + 1][j] - img[i - 1][j]) + abs(img[i][j + 1] - img[i][j - 1])
            counts[min(int(g / 40), 7)] += 1
    return counts


image = make_image(500)
print("before", edges(image))
print("after", edges(box(image)))
