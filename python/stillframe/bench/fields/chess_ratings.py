"""Glicko and Elo ratings for a chess club, scored on next-period predictions."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Game = tuple[int, str, str, str]  # period, white, black, result

Q = math.log(10) / 400
WHITE_EDGE = 30.0
POINTS = {"1-0": 1.0, "1/2-1/2": 0.5, "0-1": 0.0}


def expected(difference: float, rd: float = 0.0) -> float:
    return 1 / (1 + math.pow(10, -attenuation(rd) * difference / 400))


def attenuation(rd: float) -> float:
    return 1 / math.sqrt(1 + 3 * (Q * rd / math.pi) ** 2)


def log_loss(p: float, score: float) -> float:
    return -score * math.log(p) - (1 - score) * math.log(1 - p)


@dataclass
class Player:
    rating: float = 1500.0
    rd: float = 350.0
    elo: float = 1500.0
    games: int = 0
    pending: list[tuple[float, float, float]] = field(default_factory=list)

    @property
    def k_factor(self) -> int:
        if self.games < 30:
            return 40
        return 20 if self.elo < 2000 else 10

    def close_period(self, drift: float) -> None:
        precision, surprise = self.rd**-2, 0.0
        for rating, rd, score in self.pending:
            g, e = attenuation(rd), expected(self.rating - rating, rd)
            precision += (Q * g) ** 2 * e * (1 - e)
            surprise += g * (score - e)
        self.rating += Q * surprise / precision
        self.rd = min(math.sqrt(1 / precision + drift**2), 350.0)
        self.pending.clear()


def rate(games: list[Game], drift: float) -> tuple[dict[str, Player], dict[str, float]]:
    club: dict[str, Player] = defaultdict(Player)
    loss = {"glicko": 0.0, "elo": 0.0}
    for _, period in groupby(games, key=lambda game: game[0]):
        for _, white, black, result in period:
            w, b, score = club[white], club[black], POINTS[result]
            p = expected(w.rating + WHITE_EDGE - b.rating, math.hypot(w.rd, b.rd))
            p_elo = expected(w.elo + WHITE_EDGE - b.elo)
            loss["glicko"] += log_loss(p, score)
            loss["elo"] += log_loss(p_elo, score)
            w.pending.append((b.rating - WHITE_EDGE, b.rd, score))
            b.pending.append((w.rating + WHITE_EDGE, w.rd, 1 - score))
            for player, sign in ((w, 1), (b, -1)):
                player.elo += sign * player.k_factor * (score - p_elo)
                player.games += 1
        for player in club.values():
            player.close_period(drift)
    return club, {name: total / len(games) for name, total in loss.items()}


def inputs() -> tuple[Any, ...]:
    rng = np.random.default_rng(64)
    strength = rng.normal(1500, 220, 90)
    games = []
    for period in range(24):
        strength += rng.normal(0, 18, strength.size)
        for _ in range(4):
            for i, j in rng.permutation(strength.size)[:60].reshape(-1, 2):
                p = expected(strength[i] + WHITE_EDGE - strength[j])
                draw = p * (1 - p)
                result = rng.choice(list(POINTS), p=[p - draw / 2, draw, 1 - p - draw / 2])
                games.append((period, f"P{i:03d}", f"P{j:03d}", str(result)))
    return games, [5.0, 20.0, 45.0, 80.0]


def run(games: list[Game], drifts: list[float]) -> tuple[Array, Array, float, float, float, float]:
    fits = {drift: rate(games, drift) for drift in drifts}
    best = min(fits, key=lambda drift: fits[drift][1]["glicko"])
    club, loss = fits[best]
    ranking = sorted(club.values(), key=lambda p: p.rating - 2 * p.rd, reverse=True)
    table = np.array([(p.rating, p.rd, p.elo, p.games) for p in ranking])
    agreement = np.corrcoef(table[:, 0], table[:, 2])[0, 1]
    results = Counter(result for *_, result in games)
    losses = np.array([scores["glicko"] for _, scores in fits.values()])
    return table, losses, best, loss["elo"], float(agreement), results["1/2-1/2"] / len(games)
