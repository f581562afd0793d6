"""Growth of a mapped mixed stand with neighbourhood competition and periodic thinning."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SIDE = 70.0  # m; the plot wraps around
HECTARES = SIDE**2 / 1e4


class Species(NamedTuple):
    max_growth: float  # cm/yr
    best_dbh: float
    crowding: float
    max_height: float
    wood_density: float


SPECIES = {
    "beech": Species(0.62, 38.0, 0.07, 38.0, 0.58),
    "oak": Species(0.58, 45.0, 0.13, 34.0, 0.56),
    "spruce": Species(0.80, 28.0, 0.10, 42.0, 0.37),
    "birch": Species(0.90, 14.0, 0.20, 26.0, 0.52),
}


def trait(trees: Array, name: str) -> Array:
    return np.array([getattr(SPECIES[s], name) for s in trees["species"]])


def distances(trees: Array) -> Array:
    dx, dy = (np.abs(np.subtract.outer(trees[c], trees[c])) for c in "xy")
    d: Array = np.hypot(np.minimum(dx, SIDE - dx), np.minimum(dy, SIDE - dy))
    np.fill_diagonal(d, np.inf)
    return d


def hegyi(dbh: Array, d: Array, radius: float = 8.0) -> Array:
    pressure = dbh[None, :] / dbh[:, None] / (d + 0.5)
    return np.asarray(np.where(d < radius, pressure, 0).sum(axis=1))


def basal_area(trees: Array) -> Array:
    return np.asarray(np.pi * (trees["dbh"] / 200) ** 2 / HECTARES)


def biomass(trees: Array) -> float:
    """Above-ground biomass in t/ha."""
    height = 1.3 + trait(trees, "max_height") * (1 - np.exp(-0.04 * trees["dbh"])) ** 1.2
    kg = 0.0673 * (trait(trees, "wood_density") * trees["dbh"] ** 2 * height) ** 0.976
    return float(kg.sum() / 1000 / HECTARES)


def thin(trees: Array, competition: Array, target: float) -> Array:
    """Mask of trees kept when the most suppressed are felled first."""
    order = np.argsort(competition)
    keep = np.zeros(len(trees), dtype=bool)
    keep[order[np.cumsum(basal_area(trees)[order]) <= target]] = True
    return keep


def shannon(trees: Array) -> float:
    _, which = np.unique(trees["species"], return_inverse=True)
    p = np.bincount(which, weights=basal_area(trees)) / basal_area(trees).sum()
    return float(-np.sum(p * np.log(p)))


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(7)
    n, years = 420, 80
    trees = np.zeros(n, dtype=[("species", "U8"), ("x", "f8"), ("y", "f8"), ("dbh", "f8")])
    trees["species"] = rng.choice(list(SPECIES), n, p=[0.35, 0.2, 0.3, 0.15])
    trees["x"], trees["y"] = rng.uniform(0, SIDE, (2, n))
    trees["dbh"] = 6 + 11 * rng.weibull(1.7, n)
    return trees, rng.lognormal(0, 0.15, years), rng.random((years, n)), 30.0


def run(
    census: Array, weather: Array, luck: Array, target: float
) -> tuple[Array, Array, Array, float, float]:
    trees, tags = census.copy(), np.arange(len(census))
    d = distances(trees)
    harvest = 0.0
    series = []
    for year, season in enumerate(weather, start=1):
        competition = hegyi(trees["dbh"], d)
        size_effect = np.exp(-0.5 * (np.log(trees["dbh"] / trait(trees, "best_dbh")) / 1.2) ** 2)
        crowding = np.exp(-trait(trees, "crowding") * competition)
        growth = season * trait(trees, "max_growth") * size_effect * crowding
        trees["dbh"] += growth

        alive = luck[year - 1, tags] > 0.004 + 0.08 * np.exp(-growth / 0.06)
        if year % 15 == 0:
            kept = thin(trees, competition, target)
            harvest += biomass(trees[alive & ~kept])
            alive &= kept
        trees, tags, d = trees[alive], tags[alive], d[np.ix_(alive, alive)]
        series.append((len(trees) / HECTARES, basal_area(trees).sum(), shannon(trees)))

    stock = np.array([biomass(trees[trees["species"] == name]) for name in SPECIES])
    classes, _ = np.histogram(trees["dbh"], bins=np.arange(0, 101, 10))
    clark_evans = 2 * d.min(axis=1).mean() * np.sqrt(len(trees)) / SIDE
    return np.array(series), stock, classes, harvest, float(clark_evans)
