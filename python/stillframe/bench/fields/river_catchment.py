"""Derive a river network from a terrain model and route a month of storms to its outlet."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CELL = 250.0  # m
D8 = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]


@dataclass
class Soil:
    capacity: float = 90.0  # mm
    beta: float = 2.2
    percolation: float = 0.25  # mm/h
    k_fast: float = 0.09  # 1/h
    k_slow: float = 0.004


def neighbours(i: int, j: int, shape: tuple[int, ...]) -> Iterator[tuple[int, int]]:
    for di, dj in D8:
        if 0 <= i + di < shape[0] and 0 <= j + dj < shape[1]:
            yield i + di, j + dj


def fill_pits(dem: Array, outlet: tuple[int, int]) -> Array:
    """Priority flood from the outlet, leaving a slight gradient on the lakes."""
    z = dem.copy()
    seen = np.zeros(z.shape, bool)
    seen[outlet] = True
    front = [(z[outlet], outlet)]
    while front:
        level, cell = heapq.heappop(front)
        for nb in neighbours(*cell, z.shape):
            if not seen[nb]:
                seen[nb] = True
                z[nb] = max(z[nb], level + 0.01 + 1e-4 * dem[nb])
                heapq.heappush(front, (z[nb], nb))
    return z


def receivers(z: Array) -> Array:
    ny, nx = z.shape
    wall = np.pad(z, 1, constant_values=np.inf)
    drop = np.dstack(
        [(z - wall[1 + a : 1 + a + ny, 1 + b : 1 + b + nx]) / np.hypot(a, b) for a, b in D8]
    )
    shift = np.array(D8) @ [nx, 1]
    target = np.arange(z.size).reshape(z.shape) + shift[drop.argmax(axis=-1)]
    return np.where(drop.max(axis=-1) > 0, target, -1).ravel()


def upstream_first(down: Array) -> list[int]:
    waiting = np.bincount(down[down >= 0], minlength=down.size)
    ready = deque(np.flatnonzero(waiting == 0).tolist())
    order = []
    while ready:
        c = ready.popleft()
        order.append(c)
        if (d := down[c]) >= 0:
            waiting[d] -= 1
            if waiting[d] == 0:
                ready.append(d)
    return order


def hbv(rain: Array, temperature: Array, height: Array, soil: Soil) -> Array:
    """Runoff in mm/h from each elevation band, with degree-day snow."""
    snow, fast = np.zeros_like(height), np.zeros_like(height)
    moisture, slow = np.full(len(height), 0.6 * soil.capacity), np.full(len(height), 15.0)
    out = []
    for p, t0 in zip(rain, temperature, strict=True):
        t = t0 - 0.0065 * height
        frozen = np.clip((1.5 - t) / 2, 0, 1)
        melt = np.minimum(snow, 0.15 * np.maximum(t, 0))
        snow += p * frozen - melt
        water = p * (1 - frozen) + melt
        recharge = water * (moisture / soil.capacity) ** soil.beta
        moisture += water - recharge - 0.012 * t.clip(0) * moisture / soil.capacity
        deep = np.minimum(fast, soil.percolation)
        fast = (fast + recharge - deep) * (1 - soil.k_fast)
        slow = (slow + deep) * (1 - soil.k_slow)
        out.append(soil.k_fast * fast + soil.k_slow * slow)
    return np.array(out)


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(31)
    y, x = np.mgrid[0:1:64j, -1:1:57j]
    dem = 200 + 700 * y + 450 * np.abs(x) + 60 * np.sin(9 * x + 4 * y) * np.cos(11 * y)
    dem += rng.normal(0, 9, dem.shape)
    hours = np.arange(720)
    rain = np.convolve(rng.gamma(0.03, 14, hours.size), np.bartlett(11) / 5, "same")
    temperature = 4 + hours / 120 - 4 * np.cos(2 * np.pi * hours / 24)
    return dem, rain, temperature


def run(dem: Array, rain: Array, temperature: Array) -> tuple[Array, Array, Array, Array]:
    z = fill_pits(dem, (0, int(dem[0].argmin())))
    down = receivers(z)
    order = upstream_first(down)

    area, strahler = np.ones(z.size), np.ones(z.size, int)
    joining: dict[int, list[int]] = defaultdict(list)
    for c in order:
        if feeders := joining.pop(c, None):
            strahler[c] = max(feeders) + (feeders.count(max(feeders)) > 1)
        if down[c] >= 0:
            area[down[c]] += area[c]
            joining[int(down[c])].append(int(strahler[c]))

    speed = 0.08 * area**0.35
    travel = np.zeros(z.size)
    for c in reversed(order[:-1]):
        travel[c] = travel[down[c]] + CELL / speed[c] / 3600

    height = dem.ravel()
    band = np.digitize(height, [450, 650, 850, 1050])
    runoff = hbv(rain, temperature, np.bincount(band, height) / np.bincount(band), Soil())
    flow = np.zeros(len(rain))
    for b, series in enumerate(runoff.T):
        cells, _ = np.histogram(travel[band == b], bins=np.arange(25))
        flow += np.convolve(series, cells)[: len(rain)] * CELL**2 / 3.6e6
    duration_curve = np.percentile(flow, [5, 25, 50, 75, 95])
    return area.reshape(z.shape), np.bincount(strahler)[1:], flow, duration_curve
