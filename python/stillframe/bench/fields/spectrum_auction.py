"""VCG and pay-as-bid outcomes of sealed package auctions for spectrum licences."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Package = frozenset[str]

LICENCES = ("north", "east", "south", "west", "capital")


class Bidder(NamedTuple):
    values: dict[str, float]
    synergy: float

    def value(self, package: Package) -> float:
        alone = sum(self.values[licence] for licence in sorted(package))
        return alone * (1 + self.synergy * (len(package) - 1))

    def packages(self) -> Iterator[Package]:
        for size in range(1, len(self.values) + 1):
            yield from map(frozenset, combinations(self.values, size))

    def bids(self, reserve: float, shading: float = 0.0) -> dict[Package, float]:
        """Bids net of the reserve price, on packages that clear it."""
        net = {p: (1 - shading) * self.value(p) - reserve * len(p) for p in self.packages()}
        return {p: amount for p, amount in net.items() if amount > 0}


def allocate(book: list[dict[Package, float]]) -> tuple[float, dict[int, Package]]:
    """Winner determination with at most one package per bidder."""

    @cache
    def best(i: int, free: Package) -> tuple[float, dict[int, Package]]:
        if i == len(book) or not free:
            return 0.0, {}
        total, winners = best(i + 1, free)
        for package, amount in book[i].items():
            if package <= free:
                rest, others = best(i + 1, free - package)
                if amount + rest > total:
                    total, winners = amount + rest, {i: package, **others}
        return total, winners

    return best(0, frozenset(LICENCES))


def vcg(bidders: list[Bidder], reserve: float) -> dict[str, float]:
    book = [b.bids(reserve) for b in bidders]
    total, winners = allocate(book)
    revenue = 0.0
    for i, package in winners.items():
        without, _ = allocate(book[:i] + book[i + 1 :])
        revenue += without - (total - book[i][package]) + reserve * len(package)
    return {
        "revenue": revenue,
        "welfare": sum(bidders[i].value(p) for i, p in winners.items()),
        "unsold": len(set(LICENCES).difference(*winners.values())),
    }


def pay_as_bid(bidders: list[Bidder], reserve: float) -> float:
    """Revenue when bidders with wider interests shade more."""
    total, winners = allocate([b.bids(reserve, 0.08 + 0.03 * len(b.values)) for b in bidders])
    return total + reserve * sum(map(len, winners.values()))


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(700)
    markets = []
    for _ in range(18):
        common = rng.lognormal(np.log([10, 8, 9, 7, 18]), 0.2)
        market = []
        for reach in (5, 4, 3, 2, 2, 1):
            wanted = sorted(rng.choice(len(LICENCES), reach, replace=False))
            values = {LICENCES[j]: float(common[j] * rng.lognormal(0, 0.3)) for j in wanted}
            market.append((values, rng.uniform(0, 0.1)))
        markets.append(market)
    return markets, [2.0, 6.0, 9.0, 12.0]


def run(
    markets: list[list[tuple[dict[str, float], float]]], reserves: list[float]
) -> tuple[Array, Array, float]:
    auctions = [[Bidder(*entry) for entry in market] for market in markets]
    first_best = [allocate([b.bids(0) for b in bidders])[0] for bidders in auctions]
    rows, sealed = [], []
    for reserve in reserves:
        outcomes = [vcg(bidders, reserve) for bidders in auctions]
        revenue = [o["revenue"] for o in outcomes]
        efficiency = fmean(o["welfare"] / w for o, w in zip(outcomes, first_best, strict=True))
        unsold = fmean(o["unsold"] for o in outcomes)
        rows.append([fmean(revenue), stdev(revenue) / len(revenue) ** 0.5, efficiency, unsold])
        sealed.append(fmean(pay_as_bid(bidders, reserve) for bidders in auctions))
    table = np.array(rows)
    return table, np.array(sealed), reserves[table[:, 0].argmax()]
