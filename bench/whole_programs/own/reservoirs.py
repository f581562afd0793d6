# A century of hourly rain through two reservoirs, with a log of floods.
import logging
import sys
from dataclasses import dataclass

import numpy as np

logging.basicConfig(stream=sys.stdout, format="%(message)s", level=logging.INFO)


@dataclass
class Tank:
    capacity: float
    leak: float
    level: float = 0.0

    def step(self, inflow):
        self.level += inflow
        spill = max(self.level - self.capacity, 0.0)
        out = (self.level - spill) * self.leak
        self.level -= spill + out
        return out + spill


rng = np.random.default_rng(4)
hours = 24 * 365 * 100
rain = rng.gamma(0.05, 4.0, hours)
soil, lake = Tank(60, 0.004), Tank(400, 0.02)
river = np.empty(hours)
record = 0
for t in range(hours):
    river[t] = lake.step(soil.step(rain[t]))
    if river[t] > 1.3 * record and t > 1000:
        record = river[t]
        logging.info("year %d: a new flood of %.3f", t // 8760, record)
print("mean flow", round(river.mean(), 6))
